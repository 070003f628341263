// Reading files that have chunks or other files inside them, such as HDF5, TIFF and zip.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/lru_cache.h"
#include "store/store.h"

namespace headrace {

// One version of such a file. Once the file has changed, reading it throws ErrorKind::changed. It
// keeps no local file open, so there may be thousands. Cheap to copy, thread-safe, and usable in a
// forked child.
class PinnedFile {
 public:
  // Empty if there is no such object.
  static std::optional<PinnedFile> open(std::shared_ptr<Store> store, std::string key, Call& call);

  const std::shared_ptr<Store>& store() const { return store_; }
  const std::string& key() const { return key_; }
  std::string name() const { return store_->name(key_); }
  bool remote() const { return store_->remote(); }
  std::uint64_t size() const { return size_; }
  // Differs between versions of the file.
  std::string version() const;
  // As version(), but first checks with the store that the file has not changed.
  std::string checked_version(Call& call) const;
  // The file's first bytes, up to 1 KiB.
  Bytes start() const { return *start_; }

  // The whole file, open for as long as the result is held.
  std::shared_ptr<const Object> object(Call& call) const;
  // A range of the file as an object of its own, with `options` as in Store::open(). A range that
  // does not lie within the file throws ErrorKind::damaged, with a message that names the file.
  std::unique_ptr<Object> slice(ByteRange range, const OpenOptions& options, Call& call) const;

 private:
  PinnedFile() = default;
  std::unique_ptr<Object> reopen(Call& call) const;

  std::shared_ptr<Store> store_;
  std::string key_;
  std::uint64_t size_ = 0;
  std::string tag_;
  std::shared_ptr<const std::vector<std::byte>> start_;
  // Null if holding the object could keep a local file open. It is then reopened for each use.
  std::shared_ptr<const Object> kept_open_;
};

// Reads a file's metadata, which takes many small reads, through an LRU cache of a few pages. It
// keeps the file open. Not thread-safe.
class PagedReader {
 public:
  // If `page_size` is zero, the size depends on whether the store is remote.
  PagedReader(const PinnedFile& file, Call& call, std::size_t page_size = 0);

  // Throws as PinnedFile::slice() does.
  void read(std::uint64_t offset, MutableBytes out, Call& call);

 private:
  using Page = std::vector<std::byte>;

  // Valid until the next call.
  const Page& page_at(std::uint64_t offset, Call& call);

  PinnedFile file_;
  std::shared_ptr<const Object> object_;
  std::size_t page_size_;
  LruCache<std::uint64_t, Page> pages_;  // By offset.
};

}  // namespace headrace
