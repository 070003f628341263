// The entry point for opening a location, whatever its format.
#pragma once

#include <string_view>

#include "format/node.h"
#include "headrace/location.h"

namespace headrace {

// Detects the format from what is stored. The location may continue inside a file, as in
// "data.h5/group/array".
Node open_node(const Location& location, Call& call);

// Whether the name has the extension of a file format that holds arrays, such as "era5.nc".
bool has_container_extension(std::string_view name);
// Throws if a new array's location lies inside a file. In a bucket, it notices only files that have
// such an extension.
void refuse_inside_file(const Location& location, Call& call);

}  // namespace headrace
