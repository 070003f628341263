#pragma once

#include "dataset/views/open_dataset.h"

namespace headrace {

// Returns the paths of the arrays that an array's attributes name as its coordinates, bounds or
// grid mapping. CF looks for a name in the array's group, and then in those above it.
std::vector<std::string> referenced_arrays(const std::string& path, const Json& attributes,
                                           FunctionRef<bool(const std::string&)> exists);

// Removes the members and side files that the filter leaves out. A pattern that matches a group
// matches all below it. Throws ErrorKind::not_found for a variable that is not there.
void apply_filter(const MemberFilter& filter, TreeListing& listing, const Call& call);

}  // namespace headrace
