// The description of a group, and the paths of its members.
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
  // False for a plain folder, which has no metadata document of its own.
  bool stated = true;
  // Whether its zarr.json holds consolidated metadata.
  bool consolidated = false;
  // For a remote group, the consolidated metadata that covers it, and its path in that.
  std::shared_ptr<const ConsolidatedMetadata> consolidated_metadata = {};
  std::string place = {};
  // Set inside HDF5 and NetCDF files, where the store knows nothing of the members.
  std::shared_ptr<const FileGroup> in_file = {};
  // For a folder of a zip archive that lies in no Zarr or N5 group: the number of archives around
  // it. The members of such a folder may be files, as in .npz. Otherwise zero.
  int archives = 0;
};

// Whether this is a valid name for a member: one that leads exactly one level down.
bool is_member_name(std::string_view name);
bool is_member_path(std::string_view path);
// Removes empty parts and ".". Returns nothing if another part is not a valid member name.
std::optional<std::string> normalize_member_path(std::string_view path);
// Returns the path without its last part. That is empty if it has only one part.
std::string_view path_above(std::string_view path);
// Joins two paths, either of which may be empty.
std::string join_path(std::string_view above, std::string_view below);

}  // namespace headrace
