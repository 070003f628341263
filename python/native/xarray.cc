#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "convert.h"
#include "headrace/detail/array_properties.h"
#include "headrace/detail/coordinates.h"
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

// Returns (path, axis names) for each level.
nb::list list_image_levels(std::string_view attributes) {
  nb::list result;
  for (const ImageLevel& level : image_levels(attributes)) {
    result.append(nb::make_tuple(to_bytes(level.path), level.dims));
  }
  return result;
}

// Returns (step or None, origin, unit, channel names) for each axis.
nb::list list_coordinates(const Array& array) {
  nb::list result;
  for (const auto& [step, origin, unit, channel_names] : coordinates_of(array)) {
    result.append(nb::make_tuple(step, origin, unit, channel_names));
  }
  return result;
}

std::optional<std::string> encode_fill(const nb::bytes& value, std::string_view code) {
  return encode_fill_attribute({static_cast<const std::byte*>(value.data()), value.size()},
                               DataType::parse(code));
}

nb::object decode_fill(std::string_view attribute, std::string_view code) {
  const auto value = decode_fill_attribute(attribute, DataType::parse(code));
  if (!value) return nb::none();
  return nb::bytes(value->data(), value->size());
}

}  // namespace

void bind_xarray(nb::module_& module) {
  module.def("name_phony_dimensions", &complete_dimension_names);
  module.def("is_channel_axis", &is_channel_axis);
  module.def("coordinates_of", &list_coordinates);
  module.def("stored_encoding", &stored_encoding);
  module.def("image_levels", &list_image_levels);
  module.def("encode_fill_attribute", &encode_fill);
  module.def("decode_fill_attribute", &decode_fill);
}

}  // namespace headrace::python
