// The axes of an OME-Zarr image: their types, names and order.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "meaning/meaning.h"

namespace headrace {

// Infers the axes of an array from its dimension names, any of which may be missing. They keep the
// array's order. Throws ErrorKind::invalid_argument if no order of them is a valid image.
AxisList infer_image_axes(const DimensionNames& dims, std::size_t rank);
// The same for axes of which some types are known already.
AxisList infer_image_axes(AxisList axes);
// Returns the permutation that sorts the axes as OME-Zarr requires: time, channel, space.
std::vector<int> image_order(const AxisList& axes);
// Whether OME-Zarr allows these axes, if need be after reordering them.
bool can_be_image_axes(const AxisList& axes);
// Whether OME-Zarr allows these axes in the order given.
bool are_image_axes(const AxisList& axes);

DimensionNames names_of_image_axes(const AxisList& axes);
// Lists the names for a message, such as "c, y, x".
std::string format_axes(const AxisList& axes);

}  // namespace headrace
