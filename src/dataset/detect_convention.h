// Recognises which convention a group follows: OME-Zarr, VCF Zarr or AnnData.
#pragma once

#include <string>

#include "format/group_metadata.h"

namespace headrace {

// Names the convention that the group's attributes show, such as "OME-Zarr 0.4 plate". Returns an
// empty string if they show none.
std::string detect_convention(const GroupMetadata& group);

}  // namespace headrace
