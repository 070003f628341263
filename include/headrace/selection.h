#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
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

// The same by the names of axes. Those that it leaves out are taken whole.
using NamedSelection = std::vector<std::pair<std::string, Selection::value_type>>;

// Reads text such as "time=0:744,level=3".
NamedSelection parse_named_selection(std::string_view text);
// Reads NumPy's notation, such as "0:1000,:,-512:", "3,::2" or "...,0".
Selection parse_selection(std::string_view text);
// The same selection of an array with `rank` axes, with whole slices in place of its ellipsis.
Selection without_ellipsis(Selection selection, std::size_t rank);

}  // namespace headrace
