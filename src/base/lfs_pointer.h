// A clone made without git-lfs holds a few lines of text in place of each large file.
#pragma once

#include <cstdint>
#include <string_view>

namespace headrace {

inline constexpr std::string_view kLfsPointerCause =
    "is a git-lfs pointer, not the data. Run `git lfs pull`.";

// A pointer file has about 130 bytes, so files of other sizes need not be read to rule it out.
constexpr bool may_be_lfs_pointer(std::uint64_t size) { return size >= 120 && size <= 256; }

// `start` may be as little as the first eight bytes of the file.
constexpr bool starts_lfs_pointer(std::string_view start) {
  constexpr std::string_view kFirstLine = "version https://git-lfs.github.com/spec/";
  return start.size() >= 8 && kFirstLine.starts_with(start.substr(0, kFirstLine.size()));
}

}  // namespace headrace
