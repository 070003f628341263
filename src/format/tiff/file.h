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
#include "store/pinned_file.h"

namespace headrace::tiff {

// In one file or series, and the files in one folder.
inline constexpr std::int64_t kMostPages = 1 << 22;

enum class Tag : std::uint16_t {
  subfile_type = 254,
  old_subfile_type = 255,
  width = 256,
  height = 257,
  bits = 258,
  compression = 259,
  photometric = 262,
  fill_order = 266,
  description = 270,
  strip_offsets = 273,
  samples = 277,
  rows_per_strip = 278,
  strip_sizes = 279,
  x_resolution = 282,
  y_resolution = 283,
  planar = 284,
  t4_options = 292,
  t6_options = 293,
  resolution_unit = 296,
  predictor = 317,
  tile_width = 322,
  tile_height = 323,
  tile_offsets = 324,
  tile_sizes = 325,
  extra_samples = 338,
  sample_format = 339,
  jpeg_tables = 347,
  subsampling = 530,
  depth = 32997,
  tile_depth = 32998,
  stk_planes = 33629,
  lsm_info = 34412,
  gdal_nodata = 42113,
  lerc_parameters = 50674,
};

struct Field {
  static constexpr std::uint16_t kRational = 5;

  Tag tag = Tag::subfile_type;
  std::uint16_t type = 0;
  std::uint64_t count = 0;
  std::array<std::byte, 8> place = {};  // The values if they fit, or else their offset.
};

struct Directory {
  // Null if there is none, or it has no values.
  const Field* find(Tag tag) const;

  std::uint64_t offset = 0;
  std::vector<Field> fields;
};

// Keeps a file open while its directories are read. Errors name it. Not thread-safe.
class File {
 public:
  // Many further files may be read at once, so they buffer little and do not warn.
  enum class Role { first, further };

  File(PinnedFile container, Role role, Call& call);

  const PinnedFile& container() const { return container_; }
  Call& call() const { return call_; }
  bool big_endian() const { return big_endian_; }
  // Whether it has outgrown its 32-bit offsets.
  bool overgrown() const { return offset_size_ == 4 && container_.size() > UINT32_MAX; }

  // Where the pages' directories lie. It follows the chain until `wanted` are known, or to its end.
  const std::vector<std::uint64_t>& pages(std::int64_t wanted = INT64_MAX);
  Directory directory(std::uint64_t offset);

  // At most `count` of a field's whole numbers, from `first` on.
  std::vector<std::uint64_t> numbers(const Field& field, std::uint64_t first, std::uint64_t count);
  std::uint64_t number(const Directory& directory, Tag tag, std::uint64_t fallback);
  std::optional<double> fraction(const Directory& directory, Tag tag);
  // Of a field of bytes or text.
  std::string bytes(const Field& field);
  // Up to the first NUL.
  std::string text(const Field& field);
  // The first two, since tifffile writes its own after the user's.
  std::vector<std::string> descriptions(const Directory& directory);
  // Bytes of a field's values, whatever its count says.
  void read(const Field& field, std::uint64_t skip, MutableBytes out);

  template <typename... Args>
  [[noreturn]] void refuse(ErrorKind kind, fmt::format_string<const Args&...> format,
                           const Args&... args) const {
    fail(kind, "{}: {}", container_.name(), fmt::format(format, args...));
  }
  // Not again for page after page.
  void warn(const std::string& message) const;

 private:
  void read(std::uint64_t offset, MutableBytes out);
  std::uint64_t decode(const std::byte* from, std::size_t size) const;
  std::uint64_t number_at(std::uint64_t offset, std::size_t size);
  std::size_t count_size() const { return offset_size_ == 4 ? 2 : 8; }
  std::size_t entry_size() const { return 4 + 2 * offset_size_; }
  std::uint64_t count_entries(std::uint64_t directory);

  PinnedFile container_;
  Role role_;
  Call& call_;
  std::optional<PagedReader> reader_;
  bool big_endian_ = false;
  std::size_t offset_size_ = 4;
  std::vector<std::uint64_t> pages_;
  std::uint64_t next_ = 0;
  mutable std::set<std::string> warnings_;
  // Directories and texts do not overlap, so these bound the work that a hostile file can cause.
  std::uint64_t directory_bytes_ = 0;
  std::uint64_t text_bytes_ = 0;
};

}  // namespace headrace::tiff
