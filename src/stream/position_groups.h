// Arranges the images of a stream's positions as an OME-Zarr plate, or as a series of images.
//
// They make a plate if every name is a well such as "A/1", or a field of view in one such as
// "A/1/0". Otherwise they make a series in the layout of bioformats2raw.
#pragma once

#include <string>
#include <vector>

#include "format/metadata.h"

namespace headrace::streaming {

// Returns the name without the spaces around it and, for a well, with '/' for '\'.
std::string normalize_position_name(const std::string& name);
bool is_well_name(const std::string& name);
// Throws ErrorKind::invalid_argument if a name is empty, or two name the same image.
void check_position_names(const std::vector<std::string>& names);
// The path of each position's image.
std::vector<std::string> position_paths(const std::vector<std::string>& names);

struct NewGroup {
  std::string path;
  std::string attributes;
};
// The groups other than the images. The root is the last.
std::vector<NewGroup> position_groups(const std::vector<std::string>& names, Format format);

}  // namespace headrace::streaming
