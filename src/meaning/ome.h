// OME-Zarr's metadata, from any version to the one that the destination's format calls for.
#pragma once

#include <optional>
#include <string>

#include "meaning/dataset_model.h"

namespace headrace {

// Rewrites the attributes of all OME-Zarr groups as 0.5 for Zarr v3 and as 0.4 for Zarr v2. Marks
// the images and their levels, and names the levels' dimensions after the axes.
void convert_ome(DatasetModel& dataset, Call& call);
// After that: in 0.5, a label image must have as many levels as its image.
void warn_on_label_levels(DatasetModel& dataset);

// The image that has this group among its labels.
std::optional<std::string> image_of_label(const DatasetModel& dataset, const std::string& label);

}  // namespace headrace
