#include "c/arguments.h"

#include <algorithm>

#include "base/dims.h"
#include "headrace/detail/typed_input.h"
#include "headrace/text.h"

namespace headrace::c {

Location location_argument(const char* text, std::string_view name) {
  if (*not_null(text, name) == '\0') fail(ErrorKind::invalid_argument, "{} is empty", name);
  return expand_home(text);
}

DataType dtype_argument(const char* text) {
  not_null(text, "dtype");
  try {
    return DataType::parse(text);
  } catch (const Error& error) {
    fail(ErrorKind::invalid_argument, "{}. Give one such as float32 or uint16.", error.what());
  }
}

Shape shape_argument(std::int32_t rank, const std::int64_t* extents, std::string_view name) {
  if (rank < 0 || rank > kMaxRank) {
    fail(ErrorKind::invalid_argument, "{} cannot have {} axes, only 0 to {}", name, rank, kMaxRank);
  }
  if (rank == 0) return {};
  not_null(extents, name);
  return {extents, extents + rank};
}

std::uint64_t dense_size(const Shape& shape, const DataType& type) {
  if (type.variable()) {
    fail(ErrorKind::unsupported,
         "the C interface cannot pass values of the type {}, only copy them", type.name());
  }
  if (std::ranges::count(shape, 0) > 0) return 0;
  auto size = static_cast<std::int64_t>(type.size);
  for (const std::int64_t extent : shape) {
    if (extent < 0 || size > INT64_MAX / extent)
      fail(ErrorKind::invalid_argument, "no buffer can have the shape {}", format_shape(shape));
    size *= extent;
  }
  return size;
}

}  // namespace headrace::c
