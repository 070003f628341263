// Adds pyramids to a DatasetModel: for a single array, or for the images of an OME-Zarr dataset.
#pragma once

#include "meaning/dataset_model.h"

namespace headrace {

// Makes the empty `dataset` an OME-Zarr image whose full resolution is `array`. The axes are
// reordered if OME-Zarr requires it.
void add_pyramid_from_array(ArrayModel array, Pyramid pyramid, DatasetModel& dataset, Call& call);

// Replaces the coarser levels of each image and label image with new ones. Call it after
// convert_ome().
void rebuild_ome_pyramids(const Pyramid& pyramid, DatasetModel& dataset, Call& call);

}  // namespace headrace
