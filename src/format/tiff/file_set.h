#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "store/pinned_file.h"

namespace headrace::tiff {

// The secondary files of an array, which are opened only when they are needed. Thread-safe.
class FileSet {
 public:
  using Visitor =
      FunctionRef<void(std::int64_t file, std::uint64_t size, std::string_view version)>;

  FileSet(std::shared_ptr<Store> store, std::vector<std::string> keys);

  std::int64_t size() const { return std::ssize(keys_); }
  std::string name(std::int64_t file) const { return store_->name(keys_[file]); }
  // Throws ErrorKind::changed if the file has changed since this first opened it.
  PinnedFile open(std::int64_t file, Call& call) const;
  // Visits the files that currently exist, from one listing if possible.
  void list_objects(Visitor visit, Call& call) const;

 private:
  std::shared_ptr<Store> store_;
  std::vector<std::string> keys_;
  std::vector<std::uint32_t> by_key_;                         // Indices into keys_, sorted by key.
  mutable std::vector<std::atomic<std::uint64_t>> versions_;  // Fingerprints; zero until opened.
};

// The start of the key, up to and including its last '/'.
inline std::string_view folder_of(std::string_view key) {
  return key.substr(0, key.rfind('/') + 1);
}

// Opens a file that is part of the array, and throws ErrorKind::damaged if it is missing.
PinnedFile open_required(const std::shared_ptr<Store>& store, const std::string& key, Call& call);
[[noreturn]] void refuse_missing_page(const PinnedFile& file, std::int64_t pages,
                                      std::int64_t wanted);

}  // namespace headrace::tiff
