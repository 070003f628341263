#include "convert.h"

#include <nanobind/stl/string.h>
#include "headrace/error.h"
#include "headrace/text.h"

namespace headrace::python {

std::string to_string(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

nb::bytes to_bytes(std::string_view text) { return nb::bytes(text.data(), text.size()); }

nb::str to_text(std::string_view text) {
  PyObject* decoded =
      PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "backslashreplace");
  if (decoded == nullptr) throw nb::python_error();
  return nb::steal<nb::str>(decoded);
}

nb::str to_message(std::string_view text) { return to_text(printable(text)); }

nb::tuple to_tuple(const Shape& shape) {
  nb::list lengths;
  for (const std::int64_t length : shape) lengths.append(length);
  return nb::tuple(lengths);
}

nb::object to_tuple_or_none(const std::optional<Shape>& shape) {
  if (!shape) return nb::none();
  return to_tuple(*shape);
}

ArrayOrGroup to_node(nb::handle array_or_group) {
  if (nb::isinstance<Array>(array_or_group)) return nb::cast<const Array&>(array_or_group);
  return nb::cast<const Group&>(array_or_group);
}

NodeOrLocation to_source(nb::handle node_or_location) {
  if (nb::isinstance<Location>(node_or_location))
    return nb::cast<const Location&>(node_or_location);
  return std::visit([](const auto& node) { return NodeOrLocation(node); },
                    to_node(node_or_location));
}

Sources to_sources(const nb::list& sources) {
  Sources converted;
  converted.reserve(sources.size());
  for (const nb::handle source : sources) converted.push_back(to_source(source));
  return converted;
}

Selection to_selection(const nb::list& items) {
  const auto number = [](nb::handle value) { return nb::cast<std::int64_t>(value); };
  const auto bound = [&](nb::handle value) {
    return value.is_none() ? std::nullopt : std::optional(number(value));
  };
  Selection selection;
  selection.reserve(items.size());
  for (const nb::handle item : items) {
    if (nb::isinstance<nb::tuple>(item)) {
      const auto bounds = nb::borrow<nb::tuple>(item);
      selection.emplace_back(Slice{bound(bounds[0]), bound(bounds[1]), number(bounds[2])});
    } else if (nb::isinstance<nb::ellipsis>(item)) {
      selection.emplace_back(Slice{.ellipsis = true});
    } else {
      selection.emplace_back(number(item));
    }
  }
  return selection;
}

NamedSelection to_named_selection(const nb::list& pairs) {
  nb::list items;
  for (const nb::handle pair : pairs) items.append(pair[1]);
  NamedSelection named;
  for (const auto& item : to_selection(items))
    named.emplace_back(nb::cast<std::string>(pairs[named.size()][0]), item);
  return named;
}

std::optional<PlainIndex> to_plain_index(nb::handle index, const Shape& shape) {
  const nb::tuple items =
      nb::isinstance<nb::tuple>(index) ? nb::borrow<nb::tuple>(index) : nb::make_tuple(index);
  std::size_t count = items.size();
  if (count > 0 && items[count - 1].is(Py_Ellipsis)) --count;
  if (count > shape.size()) return std::nullopt;
  PlainIndex plain;
  plain.selection.reserve(count);
  plain.shape.reserve(shape.size());
  for (std::size_t axis = 0; axis < count; ++axis) {
    const nb::handle item = items[axis];
    const std::int64_t length = shape[axis];
    Py_ssize_t start = 0, stop = 0, step = 0;
    if (PyLong_CheckExact(item.ptr()) && nb::try_cast(item, start) && start >= -length &&
        start < length) {
      plain.selection.emplace_back(std::int64_t{start});
    } else if (PySlice_Check(item.ptr()) && PySlice_Unpack(item.ptr(), &start, &stop, &step) == 0 &&
               step > 0 && step <= length) {
      plain.shape.push_back(PySlice_AdjustIndices(length, &start, &stop, step));
      plain.selection.emplace_back(Slice{start, stop, step});
    } else {
      // An interrupt may have come during a bound's __index__().
      if (PyErr_Occurred() != nullptr && PyErr_ExceptionMatches(PyExc_Exception) == 0)
        throw nb::python_error();
      PyErr_Clear();
      return std::nullopt;
    }
  }
  plain.shape.insert(plain.shape.end(), shape.begin() + static_cast<std::ptrdiff_t>(count),
                     shape.end());
  return plain;
}

Buffer::Buffer(nb::handle array, std::string_view code, Access access)
    : array_(array), type_(DataType::parse(code)) {
  if (type_.variable()) {
    view_strings(access);
    return;
  }
  const int flags = access == Access::write ? PyBUF_STRIDED : PyBUF_STRIDED_RO;
  if (PyObject_GetBuffer(array.ptr(), &buffer_, flags) != 0) throw nb::python_error();
  if (static_cast<std::size_t>(buffer_.itemsize) != type_.size) {
    PyBuffer_Release(&buffer_);
    throw Error(ErrorKind::invalid_argument, "the buffer does not hold " + type_.name());
  }
  data_ = buffer_.buf;
  shape_.assign(buffer_.shape, buffer_.shape + buffer_.ndim);
  strides_.assign(buffer_.strides, buffer_.strides + buffer_.ndim);
}

void Buffer::view_strings(Access access) {
  for (const nb::handle length : array_.attr("shape"))
    shape_.push_back(nb::cast<std::int64_t>(length));
  views_.resize(nb::cast<std::size_t>(array_.attr("size")));
  data_ = views_.data();
  if (access == Access::write) return;
  strings_ = nb::borrow<nb::list>(array_.attr("ravel")().attr("tolist")());
  const bool text = type_.kind == DataType::Kind::string;
  auto view = views_.begin();
  for (const nb::handle item : strings_) {
    if (text ? !nb::isinstance<nb::str>(item) : !nb::isinstance<nb::bytes>(item)) {
      throw Error(ErrorKind::invalid_argument, std::string("an array of ") +
                                                   (text ? "str" : "bytes") + " cannot hold " +
                                                   nb::inst_name(item).c_str());
    }
    Py_ssize_t size = text ? 0 : PyBytes_Size(item.ptr());
    const char* const start =
        text ? PyUnicode_AsUTF8AndSize(item.ptr(), &size) : PyBytes_AsString(item.ptr());
    if (start == nullptr) {
      PyErr_Clear();
      throw Error(ErrorKind::invalid_argument, "a string is not valid Unicode");
    }
    *view++ = {start, static_cast<std::size_t>(size)};
  }
}

void Buffer::finish() {
  if (views_.empty()) return;
  nb::list items;
  for (const std::string_view view : views_) {
    if (type_.kind == DataType::Kind::string) {
      items.append(to_text(view));
    } else {
      items.append(to_bytes(view));
    }
  }
  array_.attr("flat") = items;
}

}  // namespace headrace::python
