#pragma once

#include <cstdint>

#include "store/pinned_file.h"

namespace headrace::zip {

// What the end of an archive says of its directory.
struct EndRecord {
  ByteRange directory;  // It lies within the file.
  std::uint64_t entries = 0;
  bool zip64 = false;
  // The bytes before the archive, such as a program that extracts it. Its offsets leave them out.
  std::uint64_t shift = 0;
};

// The record and a comment after it lie within this many bytes of the end.
inline constexpr std::size_t kTailSize = 65 * kKiB;

// `tail` has the file's last bytes: kTailSize, or all.
EndRecord find_end_record(const PinnedFile& file, Bytes tail, Call& call);

}  // namespace headrace::zip
