// Opens the source of a copy.
#pragma once

#include <string>

#include "headrace/group.h"

namespace headrace {

// As open_any(), but does not warn that a file has further images, since the copy may take them and
// warns itself if it does not. If `series`, as in CopyOptions, is a number, the result is that
// image.
ArrayOrGroup open_source(const Location& location, const std::string& series,
                         const RunOptions& run);

}  // namespace headrace
