// Reads and completes the entries of an existing OME-Zarr image's "multiscales". The functions that
// read take an entry of any version.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "dataset/dataset_model.h"
#include "dataset/image/pyramid_levels.h"
#include "dataset/ome/ome_axes.h"
#include "format/zarr/ome_attributes.h"

namespace headrace {

inline constexpr const char* kTransformations = "coordinateTransformations";
// Versions before 0.3 state no axes, and always have these.
inline constexpr std::string_view kImpliedAxes = "tczyx";

// Adds the axes and transformations that the entry lacks, and names the dimensions of its arrays
// after the axes. `image` is the path of the group.
void complete_multiscale(Json& multiscale, const std::string& image, DatasetModel& dataset);

// Returns the path in an entry of "datasets". Some writers give it as a number.
std::string stated_level_path(const Json& dataset);
// Returns the paths of the entry's levels from the dataset's root. Skips levels without a path.
std::vector<std::string> level_paths(const Json& multiscale, const std::string& image);
// Returns the coordinate system into which a 0.6 entry maps its levels, which the specification
// calls intrinsic. Returns null for an entry of an earlier version.
const Json* intrinsic_system(const Json& multiscale);
// Returns the entry's axes, without voxel sizes. The result is empty unless every axis has a name.
AxisList parse_multiscale_axes(const Json& multiscale);
// Composes the "coordinateTransformations" of a level or of a whole entry. Returns the identity if
// there are none, and nothing unless all are identities, scales or translations of this rank, or
// sequences of those. Those of a whole 0.6 entry lead to other coordinate systems, and do not
// count.
std::optional<LevelTransform> parse_level_transform(const Json& holder, std::size_t rank);

}  // namespace headrace
