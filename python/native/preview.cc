#include "headrace/preview.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include "bindings.h"
#include "call_scope.h"
#include "convert.h"

namespace headrace::python {
namespace {

nb::tuple run_preview(nb::handle source, const std::optional<nb::bytes>& path,
                      const nb::list& select, const std::optional<std::string>& projection,
                      int size, bool labels, const Run& run) {
  PreviewOptions options = {.size = size, .labels = labels};
  options.select = to_selection(select);
  if (projection) options.projection = parse_projection(*projection);
  if (path) options.path = to_string(*path);
  const ArrayOrGroup node = to_node(source);
  const Preview result = without_gil(
      run, [&](const RunOptions& run_options) { return preview(node, options, run_options); });
  return nb::make_tuple(to_bytes(result.png), result.width, result.height,
                        to_message(result.description), to_dict(result.stats));
}

}  // namespace

void bind_preview(nb::module_& module) {
  module.def("preview", &run_preview, nb::arg("source"), nb::arg("path").none(), nb::arg("select"),
             nb::arg("projection").none(), nb::arg("size"), nb::arg("labels"), nb::arg("run"));
}

}  // namespace headrace::python
