#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "format/metadata.h"

namespace headrace {

class ConsolidatedMetadata;
struct FileGroup;

// A group, whatever its format.
struct GroupMetadata {
  Format format = Format::zarr3;
  std::string attributes = "{}";       // As in Metadata.
  std::string attribute_types = "{}";  // As in Member.
  // False for a folder that has no metadata of its own.
  bool stated = true;
  // Whether its zarr.json holds consolidated metadata.
  bool consolidated = false;
  // For a remote group, the consolidated metadata that covers it, and its path in that.
  std::shared_ptr<const ConsolidatedMetadata> consolidated_metadata = {};
  std::string place = {};
  // Set inside HDF5 and NetCDF files, where the store knows nothing of the members.
  std::shared_ptr<const FileGroup> in_file = {};
  // For a folder of an archive that lies in no Zarr or N5 group, how many archives it is within.
  // Its members may be files, as in .npz.
  int archives = 0;
};

// Whether a member can be called so: the name leads one level down, and nowhere else.
bool is_member_name(std::string_view name);
bool is_member_path(std::string_view path);
// Without empty parts and ".". Nothing if it has a part that is no member's name.
std::optional<std::string> tidy_member_path(std::string_view path);
// Empty for one name.
std::string_view path_above(std::string_view path);
// Either may be empty.
std::string join_path(std::string_view above, std::string_view below);

}  // namespace headrace
