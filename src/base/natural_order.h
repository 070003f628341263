#pragma once

#include <string_view>

namespace headrace {

// Compares runs of digits as numbers, so that "z9" comes before "z10".
bool natural_less(std::string_view first, std::string_view second);

}  // namespace headrace
