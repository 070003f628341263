// The groups of OME-Zarr that list others: plates, wells, series and labels.
#pragma once

#include <string>

#include "meaning/dataset_model.h"

namespace headrace {

// Supplies what older versions left out, and remarks on members that are listed but absent.
// `ome` has the keys of OME-Zarr that the group at `path` has.
void complete_collection(Json& ome, const std::string& path, DatasetModel& dataset);

}  // namespace headrace
