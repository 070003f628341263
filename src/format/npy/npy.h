// NumPy's .npy files as arrays.
#pragma once

#include <optional>
#include <string>

#include "base/os/os.h"
#include "format/metadata.h"
#include "store/pinned_file.h"

namespace headrace {

// Opens a .npy file. A local file may be modified in place, so the array is not pinned to one
// version: it sees the current values for as long as the file's header and size stay the same.
Metadata read_npy(const PinnedFile& file, Call& call);

// What read_npy() will return for a new file, except that it has no locator.
Metadata new_npy_metadata(const DataType& type, const Shape& shape);

// The array's path, if it is a .npy file on a local disk.
std::optional<std::string> local_npy_path(const Metadata& metadata);

// A .npy file that is open for writing, and the offset of its first value.
struct NpyValues {
  os::File file;
  std::uint64_t offset = 0;
};
// Opens the array's local .npy file for writing. Its values must not need codecs.
NpyValues open_npy_values(const Metadata& metadata, Call& call);

}  // namespace headrace
