#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "store/pinned_file.h"

namespace headrace::tiff {

// The further files of an array, which are opened only when they are needed. Thread-safe.
class FileSet {
 public:
  using Visitor =
      FunctionRef<void(std::int64_t file, std::uint64_t size, std::string_view version)>;

  FileSet(std::shared_ptr<Store> store, std::vector<std::string> keys);

  std::int64_t size() const { return std::ssize(keys_); }
  std::string name(std::int64_t file) const { return store_->name(keys_[file]); }
  // Throws ErrorKind::changed unless it is the version that was opened first.
  PinnedFile open(std::int64_t file, Call& call) const;
  // Visits those that exist now, from one listing where that can be had.
  void list_objects(Visitor visit, Call& call) const;

 private:
  std::shared_ptr<Store> store_;
  std::vector<std::string> keys_;
  std::vector<std::uint32_t> by_key_;
  mutable std::vector<std::atomic<std::uint64_t>> versions_;  // Fingerprints; zero until opened.
};

// A file that the array cannot do without.
PinnedFile open_required(const std::shared_ptr<Store>& store, const std::string& key, Call& call);
[[noreturn]] void refuse_missing_page(const PinnedFile& file, std::int64_t pages,
                                      std::int64_t wanted);

}  // namespace headrace::tiff
