#include "headrace/array.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "call_scope.h"
#include "convert.h"
#include "headrace/detail/array_properties.h"
#include "headrace/detail/read_without_stats.h"
#include "headrace/detail/typed_input.h"
#include "headrace/detail/unwatched_array.h"

namespace headrace::python {
namespace {

using NamedExtents = std::vector<std::pair<std::string, std::int64_t>>;
using BlockingArgument = std::variant<std::string, Shape, NamedExtents>;

Blocking to_blocking(const BlockingArgument& argument) {
  if (const auto* text = std::get_if<std::string>(&argument)) return Blocking::parse(*text);
  if (const auto* shape = std::get_if<Shape>(&argument)) return *shape;
  Blocking blocking = Blocking::Rule::given;
  for (const auto& [axis, extent] : std::get<NamedExtents>(argument)) {
    blocking.axes.push_back(axis);
    blocking.shape.push_back(extent);
  }
  return blocking;
}

Layout make_layout(std::string_view format, const BlockingArgument& chunks,
                   const BlockingArgument& shards, std::string_view codec, bool checksum) {
  return {canonical_choice(format), to_blocking(chunks), to_blocking(shards),
          canonical_choice(codec), checksum};
}

Array open(const Location& location, bool writable, const Run& run) {
  return without_gil(run, [&](const RunOptions& options) {
    return Array::open(location, writable ? Array::Mode::read_write : Array::Mode::read, options);
  });
}

ArraySpec make_array_spec(Shape shape, std::string_view code, const Layout& layout,
                          const nb::bytes& fill_value, DimensionNames dims, std::string attributes,
                          bool overwrite) {
  const auto* fill = static_cast<const std::byte*>(fill_value.data());
  return {.shape = std::move(shape),
          .type = DataType::parse(code),
          .layout = layout,
          .fill_value = {fill, fill + fill_value.size()},
          .dims = std::move(dims),
          .attributes = std::move(attributes),
          .overwrite = overwrite};
}

Array create(const Location& location, const ArraySpec& spec, const Run& run) {
  return without_gil(
      run, [&](const RunOptions& options) { return Array::create(location, spec, options); });
}

nb::object fill_value(const Array& array) {
  const auto bytes = array.fill_value();
  if (!bytes) return nb::none();
  return nb::bytes(bytes->data(), bytes->size());
}

void read_into(const Array& array, const Selection& selection, nb::handle out,
               std::string_view code, const Run& run) {
  Buffer buffer(out, code, Buffer::Access::write);
  const MutableView view = buffer.mutable_view();
  CallScope::run(
      run, [&](const RunOptions& options) { read_without_stats(array, selection, view, options); });
  buffer.finish();
}

void read(const Array& array, const nb::list& items, nb::handle out, std::string_view code,
          const Run& run) {
  read_into(array, to_selection(items), out, code, run);
}

// Returns a new array from `empty(shape, dtype)`, or None unless the index is plain and keeps an
// axis. It is the short way for the many small reads of a loop.
nb::object read_plain(const Array& array, nb::handle index, nb::handle empty, nb::handle dtype,
                      std::string_view code, const Run& run) {
  const std::optional<PlainIndex> plain = to_plain_index(index, array.shape());
  if (!plain || plain->shape.empty()) return nb::none();
  nb::object out = empty(to_tuple(plain->shape), dtype);
  read_into(array, plain->selection, out, code, run);
  return out;
}

// Gives up, and returns false, at the first poll for an interrupt.
bool read_briefly(const Array& array, const nb::list& items, nb::handle out, std::string_view code,
                  const Run& run) {
  const Selection selection = to_selection(items);
  Buffer buffer(out, code, Buffer::Access::write);
  const MutableView view = buffer.mutable_view();
  const bool done = without_gil(run, [&](RunOptions options) {
    options.interrupted = [] { return true; };
    try {
      read_without_stats(array, selection, view, options);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::interrupted) throw;
      return false;
    }
    return true;
  });
  if (done) buffer.finish();
  return done;
}

Stats write_values(const Array& array, const nb::list& items, nb::handle values,
                   std::string_view code, const Run& run) {
  const Selection selection = to_selection(items);
  const Buffer buffer(values, code, Buffer::Access::read);
  const View view = buffer.view();
  return without_gil(
      run, [&](const RunOptions& options) { return array.write(selection, view, options); });
}

void write(const Array& array, const nb::list& items, nb::handle values, std::string_view code,
           const Run& run) {
  write_values(array, items, values, code, run);
}

nb::dict write_counted(const Array& array, const nb::list& items, nb::handle values,
                       std::string_view code, const Run& run) {
  return to_dict(write_values(array, items, values, code, run));
}

void write_array(const Array& array, const nb::list& items, const Array& values, const Run& run) {
  const Selection selection = to_selection(items);
  CallScope::run(run, [&](const RunOptions& options) { array.write(selection, values, options); });
}

// Other threads may be using a handle, so these change a copy of it and return that.

Array resized(const Array& array, const Shape& shape, const Run& run) {
  Array changed = array;
  CallScope::run(run, [&](const RunOptions& options) { changed.resize(shape, options); });
  return changed;
}

Array grown(const Array& array, int axis, std::int64_t count, const Run& run) {
  Array changed = array;
  CallScope::run(run, [&](const RunOptions& options) { changed.grow(axis, count, options); });
  return changed;
}

Array with_attributes(const Array& array, const std::string& set,
                      const std::vector<std::string>& remove, const Run& run) {
  Array changed = array;
  CallScope::run(
      run, [&](const RunOptions& options) { changed.update_attributes(set, remove, options); });
  return changed;
}

}  // namespace

void bind_array(nb::module_& module) {
  nb::class_<Layout>(module, "Layout").def(nb::new_(&make_layout));
  nb::class_<ArraySpec>(module, "ArraySpec").def(nb::new_(&make_array_spec));
  nb::class_<ChunkRules>(module, "ChunkRules")
      .def(nb::new_([](bool stores_empty_chunks, bool requires_objects, bool clears_beyond_edge) {
        return ChunkRules{stores_empty_chunks, requires_objects, clears_beyond_edge};
      }));
  nb::class_<Array>(module, "Array")
      .def_static("open", &open)
      .def_static("create", &create)
      .def_static("open_unwatched", &open_unwatched, nb::arg("location"), nb::arg("document"),
                  nb::arg("rules") = ChunkRules())
      .def_prop_ro("url", [](const Array& array) { return to_bytes(array.location().url); })
      .def_prop_ro("writable", [](const Array& array) { return array.mode() != Array::Mode::read; })
      .def_prop_ro("format", &Array::format)
      .def_prop_ro("shape", [](const Array& array) { return to_tuple(array.shape()); })
      .def_prop_ro("code", [](const Array& array) { return array.type().code(); })
      .def_prop_ro("chunks", [](const Array& array) { return to_tuple(array.chunks()); })
      .def_prop_ro("shards", [](const Array& array) { return to_tuple_or_none(array.shards()); })
      .def_prop_ro("codec", &Array::codec)
      .def_prop_ro("checksum", &Array::checksum)
      .def_prop_ro("supports_partial_chunk_reads", &supports_partial_chunk_reads)
      .def_prop_ro("fill_value", &fill_value)
      .def_prop_ro("dims", &Array::dims)
      .def_prop_ro("attributes", [](const Array& array) { return to_text(array.attributes()); })
      .def_prop_ro("attribute_types", &attribute_types)
      .def("read", &read)
      .def("read_plain", &read_plain, nb::arg().none(), nb::arg(), nb::arg(), nb::arg(), nb::arg())
      .def("read_briefly", &read_briefly)
      .def("write", &write)
      .def("write_counted", &write_counted)
      .def("write_array", &write_array)
      .def("resized", &resized)
      .def("grown", &grown)
      .def("with_assumed_shape", &with_assumed_shape)
      .def("with_attributes", &with_attributes);
}

}  // namespace headrace::python
