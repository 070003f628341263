#pragma once

#include <string>

#include "format/group_metadata.h"

namespace headrace {

// What its attributes say that a group is, such as "OME-Zarr 0.4 plate". Empty if nothing known.
std::string convention_of(const GroupMetadata& group);

}  // namespace headrace
