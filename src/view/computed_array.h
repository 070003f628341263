#pragma once

#include "headrace/detail/computed_array.h"
#include "store/store.h"

namespace headrace {

// Whether this is the store of a computed_array() or an ExternalStore, or of a view that reads one.
bool reads_computed_values(const Store& store);

}  // namespace headrace
