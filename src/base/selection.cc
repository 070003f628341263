#include "headrace/selection.h"

#include <algorithm>

#include "base/fail.h"

namespace headrace {

Selection without_ellipsis(Selection selection, std::size_t rank) {
  const auto is_ellipsis = [](const Selection::value_type& item) {
    return std::holds_alternative<Slice>(item) && std::get<Slice>(item).ellipsis;
  };
  const auto count = std::ranges::count_if(selection, is_ellipsis);
  if (count == 0) return selection;
  if (count > 1) fail(ErrorKind::invalid_argument, "a selection can hold only one ellipsis (...)");
  const auto at = std::ranges::find_if(selection, is_ellipsis);
  Selection expanded(selection.begin(), at);
  expanded.resize(expanded.size() + rank - std::min(rank, selection.size() - 1));
  expanded.insert(expanded.end(), at + 1, selection.end());
  return expanded;
}

}  // namespace headrace
