// Opens the arrays and groups inside a file, whose first bytes tell its format.
//
// To add a file format:
// - Write a reader in a folder of its own. It takes a PinnedFile and a path inside the file, and
//   returns a Metadata (see metadata.h), or a Member if the format has groups.
// - Add the format to Format, format_name() and FileKind, and its signature to detect_file_kind().
// - Call the reader from open_within() in open_file.cc. A format with groups also needs a case in
//   node_in_file() and open_all_in_file().
// - Add its extensions to the list in open_node.cc, by which files are found in remote stores.
#pragma once

#include <string_view>

#include "format/open_node.h"
#include "store/pinned_file.h"

namespace headrace {

enum class FileKind { unknown, zip, npy, tiff, netcdf, hdf5, bdv };

// Tells the format from the file's signature.
FileKind detect_file_kind(const PinnedFile& file, Call& call);

// A group inside an HDF5 or NetCDF file.
struct FileGroup {
  PinnedFile file;
  FileKind kind;
  std::string path;
  std::vector<std::string> members;
};

// Opens the array or group at `path` in the file; the empty path is the root. If there is none, it
// throws an error that lists what the file does hold. Any folder of a zip archive counts as a
// group. A file of unknown kind is tried as a zip archive if its name ends in ".zip".
Node open_in_file(const PinnedFile& file, FileKind kind, std::string_view path, Call& call);

// Opens all of the group's members, which is much cheaper than opening them one by one. `visit`
// gets each member's index in FileGroup::members, and may run on another thread. Members that
// cannot be opened are skipped.
void open_all_in_file(const FileGroup& group, FunctionRef<void(std::size_t, Node)> visit,
                      Call& call);

// Opens the file `name`, or else `name`.npy, in a folder of a zip archive. If there is neither, the
// result does not exist().
Node open_archived_file(const std::shared_ptr<Store>& folder, const GroupMetadata& group,
                        const std::string& name, Call& call);
// The member name of a file in such a folder: its own name, without any ".npy". Returns nothing if
// its extension is not that of a format which we read.
std::optional<std::string> archived_member_name(std::string_view file);

// Opens the Zarr or N5 node at the store's root, or else the TIFF files there.
Node open_folder(std::shared_ptr<Store> store, Call& call);
// Opens one series of a file of a TiffFolder.
Node open_folder_tiff(const std::shared_ptr<Store>& folder, const std::string& key,
                      std::int64_t series, Call& call);

// Throws the error for a group where an array is needed, which names some of its members.
[[noreturn]] void refuse_group(const Node& node, Call& call);

}  // namespace headrace
