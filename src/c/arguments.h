// Checks the plain arguments of C functions, and converts them. All failures are
// ErrorKind::invalid_argument, and `name` is the argument's name for their messages.
#pragma once

#include <cstdint>
#include <string_view>

#include "base/fail.h"
#include "headrace/location.h"
#include "headrace/view.h"

namespace headrace::c {

template <typename T>
T* not_null(T* pointer, std::string_view name) {
  if (pointer == nullptr) fail(ErrorKind::invalid_argument, "{} is NULL", name);
  return pointer;
}

Location location_argument(const char* text, std::string_view name);
DataType dtype_argument(const char* text);
// `extents` may be null if `rank` is zero.
Shape shape_argument(std::int32_t rank, const std::int64_t* extents, std::string_view name);

// The bytes that dense values of this shape take. Values of variable length are
// ErrorKind::unsupported.
std::uint64_t dense_size(const Shape& shape, const DataType& type);

}  // namespace headrace::c
