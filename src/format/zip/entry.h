// An archive's entries as Objects.
#pragma once

#include <memory>
#include <string>

#include "base/fail.h"
#include "format/zip/directory.h"

namespace headrace::zip {

// An archive that is open.
struct Archive {
  Archive(PinnedFile container, Call& call);
  Archive(const Archive&) = delete;
  Archive& operator=(const Archive&) = delete;
  ~Archive();

  const PinnedFile file;
  const std::shared_ptr<const Directory> directory;
};

// What stored and compressed entries have in common.
class EntryObject : public Object {
 public:
  EntryObject(const Archive& archive, const Directory::File& file, Call& call)
      : archive_(archive), file_(file), info_(file.info), whole_(archive.file.object(call)) {}

  std::uint64_t size() const final { return info_.size; }
  std::string tag() const final { return fmt::format("{:08x} {}", info_.crc, whole_->tag()); }
  std::string version() const final {
    return archive_.file.remote() && whole_->version().empty() ? "" : tag();
  }

 protected:
  std::string name() const;
  // Validates the entry's local header, given its first kLocalHeaderSize bytes, and returns its
  // full size.
  std::uint64_t header_size(Bytes start) const;
  void check_crc(std::uint32_t found) const;

  const Archive& archive_;
  const Directory::File& file_;
  const EntryInfo& info_;
  const std::shared_ptr<const Object> whole_;
};

std::unique_ptr<Object> open_stored(const Archive& archive, const Directory::File& file,
                                    Call& call);
std::unique_ptr<Object> open_compressed(const Archive& archive, const Directory::File& file,
                                        Call& call);
// As Store::read_memory(), for a compressed entry.
std::size_t inflating_memory(const Archive& archive, const EntryInfo& info);

}  // namespace headrace::zip
