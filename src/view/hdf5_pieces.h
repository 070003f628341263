// What the readers of Imaris and BigDataViewer share. Both keep a volume for each time point and
// channel in an HDF5 file.
#pragma once

#include <string>
#include <vector>

#include "format/open_file.h"
#include "view/array_join.h"

namespace headrace {

// The numbers of the group's members whose names are `prefix` and a number, in ascending order.
std::vector<std::int64_t> numbered_members(const FileGroup& group, std::string_view prefix);

// Stacks the volumes at `paths` in the file at `location`, as an array with the axes t, c, z, y and
// x and no attributes. The paths are in the order of time, and then of the channels.
Array stack_volumes(const FileGroup& root, const Location& location, std::vector<std::string> paths,
                    std::size_t channels, JoinContext& context);

}  // namespace headrace
