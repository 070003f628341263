#pragma once

#include <string>
#include <string_view>

#include "headrace/resave.h"

namespace headrace {

constexpr std::string_view kCrateKey = "ro-crate-metadata.json";

// In the vocabulary of the OME 2024 challenge. Its entities get new random names each time.
std::string crate_text(const RoCrate& crate);

}  // namespace headrace
