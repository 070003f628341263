#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "convert.h"
#include "headrace/detail/xarray_conventions.h"

namespace headrace::python {
namespace {

// Takes (path, shape or None, names) for each member, and returns the names of each.
nb::list complete_dimension_names(const nb::list& given) {
  std::vector<DimensionedMember> members;
  for (const nb::handle fields : given) {
    DimensionedMember& member = members.emplace_back();
    member.path = to_string(nb::cast<nb::bytes>(fields[0]));
    member.shape = nb::cast<std::optional<Shape>>(fields[1]);
    for (const nb::handle name : fields[2]) {
      member.dims.push_back(name.is_none() ? std::nullopt
                                           : std::optional(to_string(nb::cast<nb::bytes>(name))));
    }
  }
  name_phony_dimensions(members);
  nb::list result;
  for (const DimensionedMember& member : members) {
    nb::list names;
    for (const auto& name : member.dims) names.append(to_bytes(name.value_or("")));
    result.append(names);
  }
  return result;
}

}  // namespace

void bind_xarray(nb::module_& module) {
  module.def("name_phony_dimensions", &complete_dimension_names);
}

}  // namespace headrace::python
