// Conventions of NetCDF and xarray that both a copy and the xarray backend must follow.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "headrace/array.h"

namespace headrace {

// An array or a group of a dataset, as far as naming dimensions needs to know it.
struct DimensionedMember {
  std::string path;            // Such as "a/b". Empty for the root.
  std::optional<Shape> shape;  // Absent for a group.
  DimensionNames dims;         // May be empty, or name only some axes.
};

// Names every axis that has no name as the NetCDF library would, such as "phony_dim_0": within a
// group, the axes of one length share a name, unless they belong to one array. The numbers depend
// on the order of `members`, which must be the file's, and on all members being there.
void name_phony_dimensions(std::vector<DimensionedMember>& members);

// One resolution level of an OME-Zarr image.
struct ImageLevel {
  std::string path;     // From the image's group.
  DimensionNames dims;  // The names of the image's axes. Empty if they cannot be read.
};

// The levels of all images that a group's attributes (JSON text) list.
std::vector<ImageLevel> image_levels(std::string_view attributes);

// The attribute _FillValue as xarray has it in Zarr v3, where a float is a double in base64. The
// value is as in ArraySpec::fill_value, and the attribute is JSON text.

// Empty if xarray cannot read such an attribute for this type and value.
std::optional<std::string> encode_fill_attribute(std::span<const std::byte> value,
                                                 const DataType& type);
// Empty if the attribute is no value of this type.
std::optional<std::vector<std::byte>> decode_fill_attribute(std::string_view attribute,
                                                            const DataType& type);

}  // namespace headrace
