// Reads and completes the entries of an existing OME-Zarr image's "multiscales".
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "meaning/dataset_model.h"
#include "meaning/ome_axes.h"
#include "meaning/pyramid_levels.h"

namespace headrace {

// Adds the axes and transformations that the entry lacks, and names the dimensions of its arrays
// after the axes. `image` is the path of the group.
void complete_multiscale(Json& multiscale, const std::string& image, DatasetModel& dataset);

// Returns the paths of the entry's levels from the dataset's root. Skips levels without a path.
std::vector<std::string> level_paths(const Json& multiscale, const std::string& image);
// Returns the entry's axes, without voxel sizes. The result is empty unless every axis has a name.
ImageAxes parse_multiscale_axes(const Json& multiscale);
// Composes the "coordinateTransformations" of a level or of a whole entry. Returns the identity if
// there are none, and nothing unless all are identities, scales or translations of this rank.
std::optional<LevelTransform> parse_level_transform(const Json& holder, std::size_t rank);

}  // namespace headrace
