// Writes how viewers are to show an OME-Zarr image: its channels, and the colours of its labels.
#pragma once

#include "base/json.h"
#include "dataset/dataset_model.h"
#include "meaning/meaning.h"

namespace headrace {

// Sets the channels in the object "omero", and keeps whatever else that has. A channel without a
// name or a colour gets a default one. Windows that are not known are left out.
void write_omero(const Meaning& meaning, Json& omero);
// Sets the palette in the object "image-label".
void write_image_label(const Meaning& meaning, Json& image_label);

// Applies CopyOptions::channels to every image of the dataset. Call it after convert_ome().
void name_image_channels(const std::vector<std::string>& names, DatasetModel& dataset);

}  // namespace headrace
