#pragma once

#include <cstdint>

#include "store/pinned_file.h"

namespace headrace::zip {

// The "end of central directory" record, which says where the directory is.
struct EndRecord {
  ByteRange directory;  // It lies within the file.
  std::uint64_t entries = 0;
  bool zip64 = false;
  // The number of bytes before the archive, such as a program that extracts it. The offsets stored
  // in the archive do not count them, but `directory` does.
  std::uint64_t shift = 0;
};

// The end record and the comment after it lie within this many bytes of the file's end.
inline constexpr std::size_t kTailSize = 65 * kKiB;

// `tail` holds the file's last kTailSize bytes, or all of a shorter file.
EndRecord find_end_record(const PinnedFile& file, Bytes tail, Call& call);

}  // namespace headrace::zip
