// Arrays and groups inside one file, whose first bytes tell its format.
#pragma once

#include <string_view>

#include "format/open_node.h"
#include "store/pinned_file.h"

namespace headrace {

enum class FileKind { unknown, zip, npy, tiff, netcdf, hdf5 };

FileKind kind_of(const PinnedFile& file, Call& call);

// A group inside an HDF5 or NetCDF file.
struct FileGroup {
  PinnedFile file;
  FileKind kind;
  std::string path;
  std::vector<std::string> members;
};

// The array or group at `path` in the file. Throws if there is none, and says what there is
// instead. Any folder of an archive comes out as a group.
Node open_in_file(const PinnedFile& file, FileKind kind, std::string_view path, Call& call);

// The group's members, each with its index, for much less than it takes to open them one by one. It
// passes over those that cannot be opened.
void open_all_in_file(const FileGroup& group, FunctionRef<void(std::size_t, Node)> visit,
                      Call& call);

// The file `name` in a folder of an archive, or else `name`.npy. Nothing if there is neither.
Node open_archived_file(const std::shared_ptr<Store>& folder, const GroupMetadata& group,
                        const std::string& name, Call& call);
// What a file in such a folder is called as a member, if it is one.
std::optional<std::string> archived_member_name(std::string_view file);

// What has its metadata, or its TIFF files, at the root of the store.
Node open_folder(std::shared_ptr<Store> store, Call& call);

// For a group where an array is needed.
[[noreturn]] void refuse_group(const Node& node, Call& call);

}  // namespace headrace
