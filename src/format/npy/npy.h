#pragma once

#include <optional>
#include <string>

#include "base/os/os.h"
#include "format/metadata.h"
#include "store/pinned_file.h"

namespace headrace {

// A .npy file as an array. One on a local disk may be written to in place, so its array follows
// the file for as long as its header stays the same.
Metadata read_npy(const PinnedFile& file, Call& call);

// What read_npy() will give for a new file, but for the locator.
Metadata new_npy_metadata(const DataType& type, const Shape& shape);

// The array's path, if it is a .npy file on a local disk.
std::optional<std::string> local_npy_path(const Metadata& metadata);

struct NpyValues {
  os::File file;
  std::uint64_t offset = 0;
};
// Opens such a file for writing. Its values must not need codecs.
NpyValues open_npy_values(const Metadata& metadata, Call& call);

}  // namespace headrace
