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

  // Where `path` is in the archive, which differs if it leaves out folders that hold everything.
  // Empty if there is no such file or folder. No part of `path` is empty, "." or "..".
  std::optional<std::string> find(std::string_view path) const;
  // The folder at such a place, whether or not anything is there. It can only be read.
  std::shared_ptr<Store> folder(std::string_view place) const;

 private:
  std::shared_ptr<const zip::Archive> archive_;
};

}  // namespace headrace
