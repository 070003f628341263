#pragma once

#include "ops/dataset/dataset_copy.h"
#include "ops/dataset/lot_copy.h"

namespace headrace {

// Writes all of the blueprint's metadata, in an order in which nothing can be opened before all
// that it holds. `journal` is the running job's.
void publish(const Site& site, Journal& journal, const Amend& amend = {});

// Whether the destination has these arrays of the blueprint, with the same metadata.
bool is_published(const Site& site, const std::vector<Lot>& lots);

}  // namespace headrace
