#include <nanobind/stl/optional.h>

#include "bindings.h"
#include "call_scope.h"
#include "convert.h"
#include "headrace/copy.h"
#include "headrace/detail/labels.h"

namespace headrace::python {
namespace {

nb::dict run_pyramid(const Location& image, std::optional<int> levels, const Run& run) {
  return to_dict(
      without_gil(run, [&](const RunOptions& options) { return pyramid(image, levels, options); }));
}

bool run_joins_image(const Location& destination, bool labels, const Run& run) {
  return without_gil(
      run, [&](const RunOptions& options) { return joins_image(destination, labels, options); });
}

}  // namespace

void bind_image(nb::module_& module) {
  module.def("pyramid", &run_pyramid, nb::arg("image"), nb::arg("levels").none(), nb::arg("run"));
  module.def("joins_image", &run_joins_image);
}

}  // namespace headrace::python
