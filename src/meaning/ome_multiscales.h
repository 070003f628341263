// Reads and completes the entries of an existing OME-Zarr image's "multiscales".
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "meaning/dataset_model.h"
#include "meaning/ome_axes.h"
#include "meaning/pyramid_levels.h"

namespace headrace {

// Versions before 0.3 state no axes, and always have these.
inline constexpr std::string_view kImpliedAxes = "tczyx";

// Returns the part of a group's attributes that holds OME-Zarr's keys: the object "ome" from
// version 0.5 on, and all of them before that.
const Json& ome_attributes(const Json& attributes);
const Json& ome_attributes(Json&& attributes) = delete;  // The result would dangle.

// Adds the axes and transformations that the entry lacks, and names the dimensions of its arrays
// after the axes. `image` is the path of the group.
void complete_multiscale(Json& multiscale, const std::string& image, DatasetModel& dataset);

// Returns the paths of the entry's levels from the dataset's root. Skips levels without a path.
std::vector<std::string> level_paths(const Json& multiscale, const std::string& image);
// Returns the entry's axes, without voxel sizes. The result is empty unless every axis has a name.
AxisList parse_multiscale_axes(const Json& multiscale);
// Composes the "coordinateTransformations" of a level or of a whole entry. Returns the identity if
// there are none, and nothing unless all are identities, scales or translations of this rank.
std::optional<LevelTransform> parse_level_transform(const Json& holder, std::size_t rank);

}  // namespace headrace
