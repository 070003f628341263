#pragma once

#include "dataset/views/open_dataset.h"

namespace headrace {

// Rewrites the OME-Zarr images of `model` so that they state the axes and the channels of these
// variables, and list only the levels and labels that are among `members`. Throws
// ErrorKind::invalid_argument if an image would have axes that OME-Zarr does not allow.
void update_image_metadata(const std::map<std::string, Variable>& variables,
                           const std::set<std::string>& members, DatasetModel& model);

}  // namespace headrace
