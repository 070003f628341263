#pragma once

#include <cstdint>
#include <memory_resource>
#include <vector>

#include "headrace/data_type.h"

namespace headrace {

// One number for each axis, in NumPy's order.
using Shape = std::vector<std::int64_t>;

// Values in the caller's memory, which must stay in place during the call.
template <typename Void>
struct BasicView {
  Void* data = nullptr;  // The value at index zero on every axis.
  DataType type;
  Shape shape;
  // In bytes. They may be negative, or zero to repeat a value. Leave empty for C order.
  Shape strides = {};
  bool swapped = false;  // In the other byte order than the machine's.
  // For reading strings or bytes: the resource that allocates their characters, such as a
  // monotonic_buffer_resource. One thread uses it at a time, and nothing is ever deallocated.
  std::pmr::memory_resource* characters = nullptr;
};

using View = BasicView<const void>;
using MutableView = BasicView<void>;

}  // namespace headrace
