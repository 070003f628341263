// Reads the Meaning of a level from the attributes of an OME-Zarr image, in versions 0.1 to 0.6.
#pragma once

#include <optional>
#include <string>

#include "base/json.h"
#include "meaning/meaning.h"

namespace headrace {

// Returns what a group's attributes say about its array at `path`, or nothing if they do not list
// that as a level. The axes are blank if the image states none that fit `shape`. In 0.6, steps and
// origins are those of the intrinsic coordinate system.
std::optional<Meaning> read_ome_level(const Json& attributes, const std::string& path,
                                      const Shape& shape);

}  // namespace headrace
