// Reads the small arrays that a join or an append must look at, such as coordinates.
#pragma once

#include <vector>

#include "engine/open_array.h"

namespace headrace {

// Visits each value of the array with its index in C order, on any thread and in any order. A
// string is given as its characters. It holds only one block at a time.
void visit_values(const Array& array, Call& call,
                  FunctionRef<void(std::int64_t index, std::string_view bytes)> visit);

// Equal for arrays with the same values in the same places, however they are chunked.
std::uint64_t digest_of_values(const Array& array, Call& call);

// Whether the numbers of an array with one axis only rise, or only fall.
bool is_monotonic(const Array& numbers, Call& call);

}  // namespace headrace
