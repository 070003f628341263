#include "base/fail.h"

#include <cstdio>
#include <cstdlib>

namespace headrace {

void throw_error(ErrorKind kind, fmt::string_view format, fmt::format_args args) {
  std::string message = fmt::vformat(format, args);
  // what() is a C string, so a zero byte would cut the message short.
  for (std::size_t at = 0; (at = message.find('\0', at)) != std::string::npos;)
    message.replace(at, 1, "\\x00");
  throw Error(kind, message);
}

void rethrow_with_name(const std::string& object, const Error& error) {
  const std::string start = object + ": ";
  const bool named = std::string_view(error.what()).starts_with(start);
  throw Error(error.kind(), (named ? "" : start) + error.what(), error.system_code());
}

void assertion_failed(const char* condition, const char* file, int line) {
  fmt::print(stderr, "headrace: bug: `{}` does not hold at {}:{}\n", condition, file, line);
  std::abort();
}

}  // namespace headrace
