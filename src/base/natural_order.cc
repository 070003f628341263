#include "base/natural_order.h"

namespace headrace {
namespace {

// Takes the digits at the front of `name`, or else all up to the first.
std::string_view take_run(std::string_view& name, bool digits) {
  std::size_t size = 0;
  while (size < name.size() && (name[size] >= '0' && name[size] <= '9') == digits) ++size;
  std::string_view part = name.substr(0, size);
  name.remove_prefix(size);
  while (digits && part.starts_with('0')) part.remove_prefix(1);
  return part;
}

}  // namespace

bool natural_less(std::string_view first, std::string_view second) {
  std::string_view a = first;
  std::string_view b = second;
  for (bool digits = false; !a.empty() || !b.empty(); digits = !digits) {
    const std::string_view left = take_run(a, digits);
    const std::string_view right = take_run(b, digits);
    if (digits && left.size() != right.size()) return left.size() < right.size();
    if (left != right) return left < right;
  }
  return first < second;
}

}  // namespace headrace
