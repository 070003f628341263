#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <variant>
#include <vector>

namespace headrace {

// As in Python: a negative bound counts from the end, and bounds are clipped to the axis.
// The step must be positive.
struct Slice {
  std::optional<std::int64_t> start = {};
  std::optional<std::int64_t> stop = {};
  std::int64_t step = 1;
};

// A slice or a single index for each leading axis; the remaining axes are taken whole.
// A single index drops its axis from the result.
using Selection = std::vector<std::variant<Slice, std::int64_t>>;

// Reads NumPy's notation, such as "0:1000,:,-512:" or "3,::2".
Selection parse_selection(std::string_view text);

}  // namespace headrace
