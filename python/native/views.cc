#include "headrace/views.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "call_scope.h"
#include "convert.h"
#include "headrace/detail/computed_array.h"
#include "headrace/detail/view_properties.h"
#include "headrace/error.h"

namespace headrace::python {
namespace {

ArrayOrGroup run_select(nb::handle handle, const nb::list& items, const nb::list& pairs,
                        const Run& run) {
  const ArrayOrGroup node = to_node(handle);
  const Selection by_position = to_selection(items);
  const NamedSelection by_name = to_named_selection(pairs);
  return without_gil(
      run, [&](const RunOptions& options) { return select(node, by_position, by_name, options); });
}

ArrayOrGroup run_astype(nb::handle handle, const std::string& code, const Run& run) {
  const ArrayOrGroup node = to_node(handle);
  return without_gil(
      run, [&](const RunOptions& options) { return astype(node, DataType::parse(code), options); });
}

ArrayOrGroup run_unpack(nb::handle handle, const std::string& code, const Run& run) {
  const ArrayOrGroup node = to_node(handle);
  const auto type = code.empty() ? std::nullopt : std::optional(DataType::parse(code));
  return without_gil(run, [&](const RunOptions& options) { return unpack(node, type, options); });
}

ArrayOrGroup run_join(const nb::list& list, CopyOptions& wanted, const Run& run) {
  const Sources sources = to_sources(list);
  return without_gil(
      run, [&](const RunOptions& options) { return join_for_copy(sources, wanted, options); });
}

nb::list run_expand(const Location& pattern, const Run& run) {
  nb::list urls;
  for (const NodeOrLocation& source : without_gil(
           run, [&](const RunOptions& options) { return expand_sources({pattern}, options); })) {
    urls.append(to_bytes(std::get<Location>(source).url));
  }
  return urls;
}

void read_from_python(nb::handle function, const std::string& name, const Shape& start,
                      const Shape& stop, const ComputedArraySpec::Deliver& deliver) {
  const GilAcquire gil;
  try {
    const nb::object result = call(function, nb::make_tuple(start, stop));
    const nb::object values = result[0];
    const Buffer buffer(values, nb::cast<std::string>(result[1]), Buffer::Access::read);
    View view = buffer.view();
    view.swapped = nb::cast<bool>(result[2]);
    const GilRelease released;
    deliver(view);
  } catch (const nb::python_error& error) {
    throw to_error(error, name + ": reading");
  }
}

Array make_computed_array(std::string name, Shape shape, const std::string& code, nb::object read,
                          Shape chunks, bool fortran_order, DimensionNames dims,
                          std::string attributes) {
  // The library copies and destroys the function on any thread, without the GIL.
  const std::shared_ptr<PyObject> function(read.release().ptr(), drop_reference);
  auto read_box = [function, name](const Shape& start, const Shape& stop,
                                   const ComputedArraySpec::Deliver& deliver) {
    read_from_python(function.get(), name, start, stop, deliver);
  };
  return computed_array({std::move(name), std::move(shape), DataType::parse(code),
                         std::move(read_box), std::move(chunks), fortran_order, std::move(dims),
                         std::move(attributes)});
}

}  // namespace

void bind_views(nb::module_& module) {
  module.def("name_of", [](nb::handle node) { return to_bytes(name_of(to_node(node))); });
  module.def("view_identity", [](nb::handle node) { return view_identity(to_node(node)); });
  module.def("select", &run_select);
  module.def("astype", &run_astype);
  module.def("unpack", &run_unpack);
  module.def("join", &run_join);
  module.def("expand", &run_expand);
  module.def("computed_array", &make_computed_array);
}

}  // namespace headrace::python
