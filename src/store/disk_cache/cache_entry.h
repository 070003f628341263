// The file that holds one chunk in a DiskCache. docs/internals.md has the format.
//
// Invariants:
// - The header is written last, so an entry that a killed process left is never opened.
// - Nothing is synced. Instead every page has a checksum, which is checked each time that the page
//   is read, so neither a power cut nor any other damage gives wrong bytes.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "base/os/os.h"

namespace headrace {

class CacheEntry {
 public:
  // What eviction needs to know. It is rewritten on each use.
  struct Usage {
    std::uint64_t dataset = 0;
    std::uint64_t epoch = 0;
    double next_use = 0;       // In epochs, from the start of that one.
    std::int64_t used_ns = 0;  // By the system's clock.
  };
  struct Header {
    std::uint64_t key = 0;  // A hash of which chunk it is, other than the one in its file's name.
    std::uint64_t version = 0;  // A hash of the version of the chunk's object.
    std::uint64_t size = 0;     // Of the chunk.
    Usage usage = {};
    // The object still had that version at some time after this one, by the system's clock.
    std::int64_t validated_ns = 0;
  };

  static std::uint64_t file_size(std::uint64_t chunk_size);
  // Fills an empty file. `piece` returns some of the chunk's bytes from an offset on, at least one.
  static void write(const os::File& file, const Header& header,
                    FunctionRef<Bytes(std::uint64_t offset)> piece);
  // Empty unless the file is there, can be read, and has a valid header.
  static std::optional<CacheEntry> open(const std::string& path);

  const Header& header() const { return header_; }
  const std::string& path() const { return file_.path(); }
  // Returns false if the bytes are damaged or cannot be read. The range must lie within the chunk.
  [[nodiscard]] bool read(std::uint64_t offset, MutableBytes out) const;
  // These two ignore a failure, since it only makes eviction less exact, or costs a request.
  void note_usage(const Usage& usage) const;
  void note_validated(std::int64_t time_ns) const;

 private:
  static constexpr std::size_t kPage = 4 * kKiB;

  explicit CacheEntry(os::File file) : file_(std::move(file)) {}
  // `out` is whole pages from this one on. The chunk's last page may be short.
  bool read_pages(std::uint64_t page, MutableBytes out) const;
  void try_write(std::size_t offset, Bytes bytes) const;

  os::File file_;
  Header header_;
  std::array<std::byte, 1 * kKiB> start_ = {};  // The header, and the first checksums.
};

}  // namespace headrace
