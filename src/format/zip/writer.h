// Writes a zip archive whose entries are stored without compression. It always uses Zip64.
#pragma once

#include <cstdint>
#include <string_view>

#include "store/store.h"

namespace headrace::zip {

// The sizes of all entries must be known at the start. That fixes where the central directory
// begins, so each of its records goes straight to the draft, and the writer takes the same memory
// for any number of entries. Entries have no date, so equal input gives an equal archive.
class Writer {
 public:
  // What an entry with `size` bytes of data takes before the central directory.
  static std::uint64_t entry_size(std::string_view name, std::uint64_t size);
  // What it takes in the central directory.
  static std::uint64_t record_size(std::string_view name);

  // `entries_size` is the sum of entry_size() over all entries. The draft must outlive the writer.
  Writer(Draft& draft, std::uint64_t entries_size)
      : draft_(draft), directory_({.offset = entries_size}) {}

  // An entry is begin_entry(), any number of append(), and end_entry(), with the same name.
  void begin_entry(std::string_view name);
  void append(Bytes data);
  void end_entry(std::string_view name);
  // Whether the entries so far add up to `entries_size`, which finish() requires.
  bool is_full() const { return entry_.offset == directory_.offset; }
  // Writes the end records, and returns the size of the archive.
  std::uint64_t finish(std::string_view comment);

 private:
  Draft& draft_;
  ByteRange directory_;
  std::uint64_t entries_ = 0;
  // From the current entry's header to the end of its data so far.
  ByteRange entry_;
  std::uint32_t crc_ = 0;
};

}  // namespace headrace::zip
