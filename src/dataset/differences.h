// Compares what two datasets say about their values, which they may say in different formats.
//
// Both are converted to one format, as a copy would convert them, and their attributes must then be
// equal. So whatever a conversion rightly changes is allowed for, without a list of such changes.
// Either may be the copy of the other, so they agree if they do in the format of either.
#pragma once

#include <string>
#include <vector>

#include "node/listing/tree.h"

namespace headrace {

// The first attribute in which the two nodes at `path` differ.
struct Difference {
  std::string path;
  std::string attribute;  // Such as "scale_factor" or "ome/multiscales/0/name".
  std::string first;      // Its value as JSON, or "absent".
  std::string second;
};

// Members that only one group has are ignored.
std::vector<Difference> differences(const Tree& first, const Tree& second, Call& call);
// A .npy file says nothing, and so differs from no array.
std::vector<Difference> differences(const Array& first, const Array& second, Call& call);

// Returns the axis of `source` that each axis of `level`, the full resolution of an OME-Zarr image,
// is likely to have been made from. They match by name, or else by extent. Empty if they do not
// match.
std::vector<int> source_axes(const Array& source, const Array& level, Call& call);
// Compares the two, whose source_axes() are `order`. The image may say more than its source.
std::vector<Difference> differences_from_image(const Array& source, const Array& level,
                                               const std::vector<int>& order, Call& call);

}  // namespace headrace
