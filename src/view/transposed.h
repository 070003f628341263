#pragma once

#include <vector>

#include "headrace/array.h"

namespace headrace {

// Returns a read-only view of the same stored values, whose axis i is the array's axis `order[i]`.
Array transposed(const Array& array, const std::vector<int>& order);

}  // namespace headrace
