// The records are those of PKWARE's APPNOTE.TXT, sections 4.3 and 4.5.3.
#include "format/zip/writer.h"

#include "base/checksum.h"
#include "base/fail.h"
#include "base/utf8.h"

namespace headrace::zip {
namespace {

constexpr std::uint16_t kVersionWithZip64 = 45;
constexpr std::uint16_t kMadeOnUnix = 3 << 8 | kVersionWithZip64;
constexpr std::uint32_t kRegularFileMode = 0100644U << 16;
// 1 January 1980, the earliest that the format can state.
constexpr std::uint16_t kEarliestDate = 1 << 5 | 1;

// Appends little-endian numbers, each of its own type's size.
template <typename... Numbers>
void put(std::string& record, Numbers... numbers) {
  (record.append(as_text(std::as_bytes(std::span(&numbers, 1)))), ...);
}

// The fields that a local header and a central record share, up to the length of the extra field.
// A number with all bits set stands for one in the Zip64 field.
void put_shared_fields(std::string& record, std::string_view name, std::uint32_t crc) {
  HEADRACE_ASSERT(name.size() <= UINT16_MAX);
  const std::uint16_t flags = is_utf8(name) ? 1 << 11 : 0;
  put(record, kVersionWithZip64, flags, /*method*/ std::uint16_t{0}, /*time*/ std::uint16_t{0},
      kEarliestDate, crc, /*stored size*/ UINT32_MAX, /*size*/ UINT32_MAX,
      static_cast<std::uint16_t>(name.size()));
}

std::string local_header(std::string_view name, std::uint64_t size, std::uint32_t crc) {
  std::string header = "PK\3\4";
  put_shared_fields(header, name, crc);
  put(header, /*extra field's size*/ std::uint16_t{20});
  header += name;
  put(header, /*Zip64 field*/ std::uint16_t{1}, std::uint16_t{16}, size, size);
  return header;
}

std::string central_record(std::string_view name, std::uint64_t size, std::uint32_t crc,
                           std::uint64_t offset) {
  std::string record = "PK\1\2";
  put(record, kMadeOnUnix);
  put_shared_fields(record, name, crc);
  put(record, /*extra field's size*/ std::uint16_t{28}, /*comment's size*/ std::uint16_t{0},
      /*disk*/ std::uint16_t{0}, /*internal attributes*/ std::uint16_t{0}, kRegularFileMode,
      /*offset*/ UINT32_MAX);
  record += name;
  put(record, /*Zip64 field*/ std::uint16_t{1}, std::uint16_t{24}, size, size, offset);
  return record;
}

}  // namespace

std::uint64_t Writer::entry_size(std::string_view name, std::uint64_t size) {
  return local_header(name, size, 0).size() + size;
}

std::uint64_t Writer::record_size(std::string_view name) {
  return central_record(name, 0, 0, 0).size();
}

void Writer::begin_entry(std::string_view name) {
  entry_.size = entry_size(name, 0);
  crc_ = 0;
}

void Writer::append(Bytes data) {
  draft_.write(entry_.end(), data);
  entry_.size += data.size();
  crc_ = crc32(data, crc_);
}

void Writer::end_entry(std::string_view name) {
  const std::uint64_t size = entry_.size - entry_size(name, 0);
  draft_.write(entry_.offset, as_bytes(local_header(name, size, crc_)));
  const std::string record = central_record(name, size, crc_, entry_.offset);
  draft_.write(directory_.end(), as_bytes(record));
  directory_.size += record.size();
  entry_ = {.offset = entry_.end()};
  ++entries_;
}

std::uint64_t Writer::finish(std::string_view comment) {
  HEADRACE_ASSERT(is_full() && comment.size() <= UINT16_MAX);
  std::string end = "PK\6\6";
  put(end, /*size of the rest*/ std::uint64_t{44}, kMadeOnUnix, kVersionWithZip64,
      /*two disk numbers*/ std::uint64_t{0}, entries_, entries_, directory_.size,
      directory_.offset);
  end += "PK\6\7";
  put(end, /*disk*/ std::uint32_t{0}, directory_.end(), /*disks*/ std::uint32_t{1});
  end += "PK\5\6";
  put(end, /*two disk numbers*/ std::uint32_t{0}, /*two counts*/ UINT32_MAX,
      /*directory's size and offset*/ UINT64_MAX, static_cast<std::uint16_t>(comment.size()));
  end += comment;
  draft_.write(directory_.end(), as_bytes(end));
  return directory_.end() + end.size();
}

}  // namespace headrace::zip
