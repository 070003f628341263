// Parses an archive's central directory: the end record, and then one record for each entry.
#pragma once

#include <cstdint>
#include <string>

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

// An entry starts with a header of this size, its name, and extra fields of any size.
inline constexpr std::size_t kLocalHeaderSize = 30;

// What it takes to read one entry.
struct EntryInfo {
  std::uint64_t offset = 0;  // Of its header. The stored bytes lie within the file.
  std::uint64_t stored_size = 0;
  std::uint64_t size = 0;
  std::uint32_t crc = 0;
  std::uint16_t method = 0;
  // The size of the local header, as inferred from the next entry's offset, or zero if it cannot be
  // inferred. Only the header itself is authoritative.
  std::uint16_t likely_header_size = 0;
};

// One entry of the central directory.
struct Record {
  EntryInfo info;
  std::string name;  // In UTF-8.
  bool is_folder = false;
  bool is_link = false;
  bool encrypted = false;
  bool header_size_certain = false;  // Whether `info.likely_header_size` cannot be wrong.
};

// Visits the records in the order in which they were written. `tail` is as for find_end_record().
void for_each_record(const PinnedFile& file, const EndRecord& end, Bytes tail,
                     FunctionRef<void(const Record&)> visit, Call& call);

}  // namespace headrace::zip
