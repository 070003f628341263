#pragma once

#include "meaning/dataset_model.h"

namespace headrace {

// Makes the dataset model an image whose full resolution is this array, with its axes in an image's
// order.
void add_plain_pyramid(ArrayModel array, Pyramid pyramid, DatasetModel& dataset, Call& call);

// After convert_ome(): replaces the coarser levels of each image and label image with new ones.
void rebuild_pyramids(const Pyramid& pyramid, DatasetModel& dataset, Call& call);

}  // namespace headrace
