#include "base/fail.h"
#include "base/strings.h"
#include "headrace/detail/parts.h"

namespace headrace {

Part parse_part(std::string_view text) {
  const auto numbers = split(text, '/');
  const auto index = parse_integer(numbers.front());
  const auto count = parse_integer(numbers.back());
  if (numbers.size() != 2 || !index || !count) {
    fail(ErrorKind::invalid_argument, "the part '{:.80}' is not like 3/16", text);
  }
  return {*index, *count};
}

}  // namespace headrace
