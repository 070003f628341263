#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/lru_cache.h"
#include "store/store.h"

namespace headrace {

// One version of a file that has chunks or other files inside it, such as HDF5, TIFF or zip.
// It keeps no local file open, so there may be thousands. Cheap to copy, thread-safe, and usable
// in a forked child. Once the file has changed, whatever reads it throws ErrorKind::changed.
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
  // The same, having asked the store whether the file is still this version.
  std::string checked_version(Call& call) const;
  // Its first bytes, up to 1 KiB.
  Bytes start() const { return *start_; }

  // The whole file, open for as long as the result is held.
  std::shared_ptr<const Object> object(Call& call) const;
  // A range of it as an object of its own, as Store::open() would give it. A range that does not
  // lie within the file is ErrorKind::damaged, with a message that names the file.
  std::unique_ptr<Object> slice(ByteRange range, const OpenOptions& options, Call& call) const;

 private:
  PinnedFile() = default;
  std::unique_ptr<Object> reopen(Call& call) const;

  std::shared_ptr<Store> store_;
  std::string key_;
  std::uint64_t size_ = 0;
  std::string tag_;
  std::shared_ptr<const std::vector<std::byte>> start_;
  std::shared_ptr<const Object> held_;  // Unless that would keep a local file open.
};

// For a container's metadata, which comes in many small reads: keeps the file open, and a few
// pages of it at hand. Not thread-safe.
class PagedReader {
 public:
  // A `page_size` of zero suits the store.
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
