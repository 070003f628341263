// Throwing an Error with a formatted message, and assertions.
#pragma once

#include <fmt/format.h>

#include <utility>

#include "headrace/error.h"

namespace headrace {

[[noreturn]] void throw_error(ErrorKind kind, fmt::string_view format, fmt::format_args args);

// Ends the operation with an Error.
template <typename... Args>
[[noreturn]] void fail(ErrorKind kind, fmt::format_string<const Args&...> format,
                       const Args&... args) {
#if FMT_VERSION >= 100000
  throw_error(kind, format.get(), fmt::make_format_args(args...));
#else
  throw_error(kind, format, fmt::make_format_args(args...));
#endif
}

// Throws `error` again, with the name of the object that it concerns in front of its message.
[[noreturn]] void rethrow_with_name(const std::string& object, const Error& error);

[[noreturn]] void assertion_failed(const char* condition, const char* file, int line);

}  // namespace headrace

// Marks a bug in headrace, never bad input. Checked in every build.
#define HEADRACE_ASSERT(condition) \
  ((condition) ? void() : ::headrace::assertion_failed(#condition, __FILE__, __LINE__))
