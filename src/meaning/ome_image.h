// The entries of an OME-Zarr image's "multiscales".
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "meaning/dataset_model.h"
#include "meaning/image_axes.h"
#include "meaning/multiscale.h"

namespace headrace {

// Supplies the axes and transformations that the entry lacks, and names its arrays' dimensions.
void complete_multiscale(Json& multiscale, const std::string& image, DatasetModel& dataset);

// The full path of each level that has one.
std::vector<std::string> level_paths(const Json& multiscale, const std::string& image);
// Without sizes. Empty unless each axis has a name.
ImageAxes stated_axes(const Json& multiscale);
// What the "coordinateTransformations" of a level or of an entry come to. Empty if they are more
// than scales and translations of this rank.
std::optional<Placement> stated_placement(const Json& holder, std::size_t rank);

}  // namespace headrace
