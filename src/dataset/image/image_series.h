// Files and folders with several images: which of them a copy takes, and how it stores several.
#pragma once

#include "dataset/dataset_model.h"

namespace headrace {

struct ChosenImages {
  std::vector<Array> images;
  std::string ome_xml = {};  // The source's description of just these images, if it has one.
};

// Returns the images that a copy takes, by CopyOptions::series. For an array without an ImageSet
// that is the array itself, and for any other source there are none. Warns of images that are left
// out without being asked for, and throws if the source cannot be arranged or has no such image.
ChosenImages choose_images(const CopySource& source, const CopyOptions& options, Call& call);

// Returns the node's image with this number if `series` is one, and otherwise the node.
ArrayOrGroup numbered_image(ArrayOrGroup node, const std::string& series, Call& call);

// Gives the warnings that open_source() has held back.
void warn_of_other_images(const Array& array, Call& call);

// Makes the empty `dataset` a collection in the layout 3 of bioformats2raw: the OME-Zarr images
// "0", "1" and so on, and the group "OME" with their OME-XML.
void add_images(const ChosenImages& chosen, const CopyOptions& options, DatasetModel& dataset,
                Call& call);

}  // namespace headrace
