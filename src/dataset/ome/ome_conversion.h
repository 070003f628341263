// Brings OME-Zarr metadata of versions 0.1 to 0.6 into the form that suits the destination's
// format.
#pragma once

#include <optional>
#include <string>

#include "dataset/dataset_model.h"

namespace headrace {

// Rewrites the attributes of all OME-Zarr groups in the form of 0.5 for Zarr v3 and of 0.4 for Zarr
// v2. Marks the images and their levels, and names the levels' dimensions after the axes.
// write_ome_version() must follow before the attributes are written.
void convert_ome(DatasetModel& dataset, Call& call);
// Warns of each label image whose number of levels differs from its image's, which OME-Zarr 0.5
// forbids. Call it after convert_ome().
void warn_on_label_levels(DatasetModel& dataset);

// Returns the path of the image that has the group `label` below its "labels" group, if any.
std::optional<std::string> image_of_label(const DatasetModel& dataset, const std::string& label);

}  // namespace headrace
