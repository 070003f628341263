// Zip archives as read-only stores.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "store/pinned_file.h"

namespace headrace {

namespace zip {
struct Archive;
}

// A zip archive whose directory has been read. Between calls it keeps the file closed. Cheap to
// copy, thread-safe, and usable in a forked child.
class ZipArchive {
 public:
  ZipArchive(const PinnedFile& file, Call& call);

  // Returns the full path in the archive of the file or folder `path`, which may omit leading
  // folders that hold all of the archive's files. Returns nothing if there is no such file or
  // folder. No part of `path` may be empty, "." or "..".
  std::optional<std::string> find(std::string_view path) const;
  // Returns a read-only store for the folder with this full path, whether or not it holds anything.
  std::shared_ptr<Store> folder(std::string_view full_path) const;

 private:
  std::shared_ptr<const zip::Archive> archive_;
};

}  // namespace headrace
