#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "format/zip/records.h"

namespace headrace::zip {

// The files in one version of an archive, sorted by key. Each takes 42 bytes plus its key. If
// several entries have the same key, the last one counts. Folders, desktop files such as .DS_Store,
// and names with ".." are left out. Thread-safe.
class Directory {
 public:
  struct File {
    EntryInfo info;
    std::uint32_t key_start = 0;
    std::uint16_t key_size = 0;
    bool is_link : 1 = false;
    bool encrypted : 1 = false;
    bool absolute : 1 = false;  // Whether its name starts with a slash or a backslash.
    bool header_size_certain : 1 = false;
  };

  // Reads the directory, or shares it if this version of the archive is already open.
  static std::shared_ptr<const Directory> read(const PinnedFile& archive, Call& call);

  std::string_view key(const File& file) const {
    return std::string_view(keys_).substr(file.key_start, file.key_size);
  }
  // Null if there is none.
  const File* find(std::string_view key) const;
  std::span<const File> starting_with(std::string_view prefix) const;
  // Returns the symbolic link that `key` passes through as if it were a folder, or null.
  const File* link_above(std::string_view key) const;
  // The folder that holds all of the files, such as "home/scan.zarr/". Empty if there is none.
  const std::string& common_folder() const { return common_folder_; }

  // The cached size of the file's local header. Zero until it is known.
  std::atomic<std::uint16_t>& header_size(const File& file) const {
    return header_sizes_[static_cast<std::size_t>(&file - files_.data())];
  }

 private:
  void collect(const PinnedFile& archive, Bytes tail, Call& call);
  void sort();
  void find_common_folder();

  std::vector<File> files_;
  std::string keys_;
  std::string common_folder_;
  bool has_links_ = false;
  mutable std::vector<std::atomic<std::uint16_t>> header_sizes_;
};

}  // namespace headrace::zip
