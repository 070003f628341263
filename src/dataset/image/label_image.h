// Describes a new label image that joins a stored OME-Zarr image.
#pragma once

#include "dataset/dataset_model.h"
#include "dataset/image/labelled_image.h"

namespace headrace {

// Makes the root of `dataset` a label image of `array`, with the axes, the transforms and the
// levels of `image`. Throws ErrorKind::invalid_argument unless the array has integers, and the
// shape of one of those levels.
void add_label_image(const ArrayModel& array, const LabelledImage& image,
                     const CopyOptions& options, DatasetModel& dataset, Call& call);
// The same for a dataset whose root is an image already. It keeps its other members and attributes,
// and unless CopyOptions::pyramid is set, the levels that have the right shapes. Call it after
// convert_ome().
void convert_to_label_image(const LabelledImage& image, const CopyOptions& options,
                            DatasetModel& dataset, Call& call);

}  // namespace headrace
