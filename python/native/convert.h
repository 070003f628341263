// Converts values between Python and the library. All of this needs the GIL.
#pragma once

#include <nanobind/nanobind.h>

#include <memory_resource>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "headrace/group.h"
#include "headrace/selection.h"
#include "headrace/stats.h"
#include "headrace/view.h"
#include "headrace/views.h"

namespace headrace::python {

namespace nb = nanobind;

std::string to_string(const nb::bytes& bytes);
nb::bytes to_bytes(std::string_view text);
// Escapes what is not UTF-8.
nb::str to_text(std::string_view text);
// Escapes control characters too, since messages end up on terminals and in logs.
nb::str to_message(std::string_view text);

nb::tuple to_tuple(const Shape& shape);
nb::object to_tuple_or_none(const std::optional<Shape>& shape);

// The keyword arguments of Python's Stats.
nb::dict to_dict(const Stats& stats);

ArrayOrGroup to_node(nb::handle array_or_group);
NodeOrLocation to_source(nb::handle node_or_location);
Sources to_sources(const nb::list& sources);

// Takes an int or (start, stop, step) for each axis, or `...`. A start or a stop may be None.
Selection to_selection(const nb::list& items);
// Takes (axis name, item) pairs.
NamedSelection to_named_selection(const nb::list& pairs);

// A NumPy index of only ints and forward slices, with at most a final `...`.
struct PlainIndex {
  Selection selection;
  Shape shape;  // Of the result.
};
// For an array of this shape. Empty for any other index, and for one that is wrong.
std::optional<PlainIndex> to_plain_index(nb::handle index, const Shape& shape);

// Keeps the values of a NumPy array in place for its lifetime. For strings and bytes, that is an
// array of objects.
class Buffer {
 public:
  enum class Access { read, write };

  // `code` names the type of the values, as in DataType::parse().
  Buffer(nb::handle array, std::string_view code, Access access);
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() { PyBuffer_Release(&buffer_); }

  View view() const { return {data_, type_, shape_, strides_}; }
  MutableView mutable_view() { return {data_, type_, shape_, strides_, false, &characters_}; }
  // Puts the strings that have been written through mutable_view() into the array.
  void finish();

 private:
  void view_strings(Access access);

  nb::handle array_;
  DataType type_;
  Shape shape_;
  Shape strides_;
  void* data_ = nullptr;
  Py_buffer buffer_ = {};

  nb::list strings_;  // Those that `views_` point into.
  std::vector<std::string_view> views_;
  std::pmr::monotonic_buffer_resource characters_;
};

}  // namespace headrace::python
