// Adds pyramids to a DatasetModel: for a single array, or for the images of an OME-Zarr dataset.
#pragma once

#include "dataset/dataset_model.h"
#include "meaning/meaning.h"

namespace headrace {

// Adds an OME-Zarr image at `path`, whose full resolution is `array`. The axes are reordered if
// OME-Zarr requires it. Returns the meaning of the image as it is written. Throws
// ErrorKind::invalid_argument rather than average along an axis that may hold channels.
Meaning add_image(const ArrayModel& array, const std::string& path, const CopyOptions& options,
                  DatasetModel& dataset, Call& call);
// The same with this meaning, in place of the one that read_source_meaning() returns.
Meaning add_image(const ArrayModel& array, Meaning meaning, const std::string& path,
                  const CopyOptions& options, DatasetModel& dataset, Call& call);

// Replaces the coarser levels of each image and label image with new ones. Call it after
// convert_ome().
void rebuild_ome_pyramids(const Pyramid& pyramid, DatasetModel& dataset, Call& call);

}  // namespace headrace
