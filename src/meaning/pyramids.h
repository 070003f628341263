#pragma once

#include "meaning/dataset_model.h"

namespace headrace {

// Makes the sketch an image whose full resolution is this array, with its axes in an image's order.
void add_plain_pyramid(SketchedArray array, Pyramid pyramid, Sketch& sketch, Call& call);

// After convert_ome(): replaces the coarser levels of each image and label image with new ones.
void rebuild_pyramids(const Pyramid& pyramid, Sketch& sketch, Call& call);

}  // namespace headrace
