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
  // NumPy's "...": the slice stands for all axes that the rest of its selection leaves out.
  bool ellipsis = false;
};

// A slice or a single index for each leading axis; the remaining axes are taken whole.
// A single index drops its axis from the result.
using Selection = std::vector<std::variant<Slice, std::int64_t>>;

// Reads NumPy's notation, such as "0:1000,:,-512:", "3,::2" or "...,0".
Selection parse_selection(std::string_view text);
// The same selection of an array with `rank` axes, with whole slices in place of its ellipsis.
Selection without_ellipsis(Selection selection, std::size_t rank);

}  // namespace headrace
