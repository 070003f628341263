// The structure that all TIFF files share: a chain of directories, each a list of tagged fields.
// libtiff does not read it for us, because it drops a second description, guesses sizes that are
// missing, pads a short table of strips with zeros, and holds each table whole.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/fail.h"
#include "codec/tiff/page_layout.h"
#include "store/pinned_file.h"

namespace headrace::tiff {

// The limit on the pages in one file or series, and on the files in one folder. It bounds the
// memory of their lists.
inline constexpr std::int64_t kMaxPages = 1 << 22;

// One entry of a directory.
struct Field {
  static constexpr std::uint16_t kByte = 1;
  static constexpr std::uint16_t kRational = 5;
  static constexpr std::uint16_t kDouble = 12;

  Tag tag = Tag::subfile_type;
  std::uint16_t type = 0;
  std::uint64_t count = 0;
  std::array<std::byte, 8> value_or_offset = {};  // The values if they fit, else their offset.
};

// An image file directory (IFD): the tags of one page.
struct Directory {
  // Returns null if the tag is missing or has no values.
  const Field* find(Tag tag) const;

  std::uint64_t offset = 0;
  std::vector<Field> fields;
};

// Keeps a file open while its directories are read. Errors name it. Not thread-safe.
class File {
 public:
  // The primary file is the one that an array is opened from. Many secondary readers may exist at
  // once, so they use small buffers and give no warnings.
  enum class Role { primary, secondary };

  File(PinnedFile pinned_file, Role role, Call& call);

  const PinnedFile& pinned_file() const { return pinned_file_; }
  Call& call() const { return call_; }
  bool big_endian() const { return big_endian_; }
  // Whether the file is larger than its 32-bit offsets can address.
  bool exceeds_32bit_offsets() const {
    return offset_size_ == 4 && pinned_file_.size() > UINT32_MAX;
  }

  // Returns the offsets of the pages' directories. It follows the chain only until `wanted` of them
  // are known.
  const std::vector<std::uint64_t>& pages(std::int64_t wanted = INT64_MAX);
  Directory directory(std::uint64_t offset);

  // Reads up to `count` of a field's integers, starting at index `first`.
  std::vector<std::uint64_t> numbers(const Field& field, std::uint64_t first, std::uint64_t count);
  std::uint64_t number(const Directory& directory, Tag tag, std::uint64_t fallback);
  std::optional<double> fraction(const Directory& directory, Tag tag);
  // Reads up to `count` of a field's doubles. Empty if it is missing or has another type.
  std::vector<double> doubles(const Directory& directory, Tag tag, std::uint64_t count);
  // Reads a field of bytes or text. Empty for a field of another type.
  std::string bytes(const Field& field);
  // The same, up to the first NUL.
  std::string text(const Field& field);
  // Reads the first two ImageDescription tags, since tifffile writes its own after the user's.
  std::vector<std::string> descriptions(const Directory& directory);
  // Reads raw bytes of a field's values, starting `skip` bytes in. They may extend beyond its
  // count.
  void read(const Field& field, std::uint64_t skip, MutableBytes out);

  // These are for structures outside the directories. Numbers have the file's byte order.
  void read(std::uint64_t offset, MutableBytes out);
  std::uint64_t decode(const std::byte* from, std::size_t size) const;
  std::uint64_t number_at(std::uint64_t offset, std::size_t size);

  // Throws an error that names the file.
  template <typename... Args>
  [[noreturn]] void refuse(ErrorKind kind, fmt::format_string<const Args&...> format,
                           const Args&... args) const {
    fail(kind, "{}: {}", pinned_file_.name(), fmt::format(format, args...));
  }
  // Gives each distinct warning only once, and only for the primary file.
  void warn(const std::string& message) const;

 private:
  std::size_t count_size() const { return offset_size_ == 4 ? 2 : 8; }
  std::size_t entry_size() const { return 4 + 2 * offset_size_; }
  std::uint64_t count_entries(std::uint64_t directory);

  PinnedFile pinned_file_;
  Role role_;
  Call& call_;
  std::optional<PagedReader> reader_;
  bool big_endian_ = false;
  std::size_t offset_size_ = 4;
  std::vector<std::uint64_t> pages_;
  std::uint64_t next_ = 0;  // The offset of the next directory in the chain, or zero at its end.
  mutable std::set<std::string> warnings_;
  // The bytes of directories and of texts that have been read. In a valid file they do not overlap,
  // so comparing them with the file's size bounds the work that a hostile file can cause.
  std::uint64_t directory_bytes_ = 0;
  std::uint64_t text_bytes_ = 0;
};

}  // namespace headrace::tiff
