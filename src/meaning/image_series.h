// Files and folders with several images: which of them a copy takes, and how it stores several.
#pragma once

#include "meaning/dataset_model.h"

namespace headrace {

struct ChosenImages {
  std::vector<Array> images;  // Never empty.
  std::string ome_xml = {};   // The source's description of just these images, if it has one.
};

// Returns the images that a copy of `array` takes, by CopyOptions::series. That is `array` itself
// unless it has an ImageSet. Warns of images that are left out without being asked for, and throws
// if the source cannot be arranged or has no such image.
ChosenImages choose_images(const Array& array, const CopyOptions& options, Call& call);
// Throws if CopyOptions::series asks a source that is no stored array for one of its images.
void refuse_image_number(const std::string& source, const CopyOptions& options);
// Whether CopyOptions::series is "all".
bool asks_for_all_images(const CopyOptions& options);

// The images that a pyramid of `array` takes, in the order of the copy's groups. With `whole_set`,
// those that "all" takes.
std::vector<Array> images_of(const Array& array, bool whole_set, Call& call);
// Gives the warnings that open_source() has held back.
void warn_of_other_images(const Array& array, Call& call);

// Makes the empty `dataset` an OME-Zarr image, or for several images a collection in the layout 3
// of bioformats2raw: the images "0", "1" and so on, and the group "OME" with their OME-XML.
void add_images(const ChosenImages& chosen, const CopyOptions& options, DatasetModel& dataset,
                Call& call);

}  // namespace headrace
