#pragma once

#include <string_view>

#include "format/node.h"
#include "headrace/location.h"

namespace headrace {

// Tells the format from what is there. The location may go on inside a file.
Node open_node(const Location& location, Call& call);

// Whether the name is that of a file with arrays in it, such as "era5.nc".
bool has_file_ending(std::string_view name);
// For a new array's location. In a bucket, only a file with such a name is noticed.
void refuse_inside_file(const Location& location, Call& call);

}  // namespace headrace
