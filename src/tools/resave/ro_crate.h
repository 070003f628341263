// The RO-Crate (Research Object Crate) that describes a resaved dataset.
#pragma once

#include <string>
#include <string_view>

#include "headrace/resave.h"

namespace headrace {

constexpr std::string_view kRoCrateKey = "ro-crate-metadata.json";

// Returns the crate as JSON-LD, in the vocabulary of the OME 2024 NGFF challenge. Its entities get
// new random identifiers on each call.
std::string ro_crate_json(const RoCrate& crate);

}  // namespace headrace
