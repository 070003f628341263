#pragma once

#include <vector>

#include "headrace/array.h"

namespace headrace {

// The same stored values, for reading, with the array's axis `order[i]` as axis i.
Array transposed(const Array& array, const std::vector<int>& order);

}  // namespace headrace
