#include "format/zip/records.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "base/checksum.h"
#include "base/fail.h"
#include "format/zip/names.h"

namespace headrace::zip {
namespace {

constexpr std::string_view kRecordMark = "PK\1\2";
constexpr std::size_t kRecordSize = 46;
// How much of the directory is read at a time. Both sizes hold the longest possible record, and the
// remote one trades memory for fewer requests.
constexpr std::size_t kLocalDirectoryWindow = 256 * kKiB;
constexpr std::size_t kRemoteDirectoryWindow = 4 * kMiB;

constexpr std::uint16_t kEncrypted = 1;
constexpr std::uint16_t kHasDescriptor = 1 << 3;
constexpr std::uint16_t kMarkedUtf8 = 1 << 11;
constexpr std::uint16_t kZip64Field = 0x0001;
constexpr std::uint16_t kUnicodePathField = 0x7075;

[[noreturn]] void fail_directory(const PinnedFile& file, std::string_view cause) {
  fail(ErrorKind::damaged, "{}: the zip directory is damaged: {}", file.name(), cause);
}

// Reads the directory sequentially, one window at a time.
class Cursor {
 public:
  Cursor(const PinnedFile& file, ByteRange range, Bytes tail, Call& call)
      : file_(file), rest_(range), call_(call) {
    const std::uint64_t tail_start = file.size() - tail.size();
    if (range.offset < tail_start) return;
    at_hand_ = tail.subspan(range.offset - tail_start, range.size);
    rest_.size = 0;
  }

  bool done() const { return at_hand_.empty() && rest_.size == 0; }
  // The result lasts until the next peek().
  Bytes peek(std::size_t size) {
    if (at_hand_.size() < size) refill();
    if (at_hand_.size() < size) fail_directory(file_, "it ends within a record");
    return at_hand_.first(size);
  }
  void skip(std::size_t size) { at_hand_ = at_hand_.subspan(size); }

 private:
  void refill() {
    if (rest_.size == 0) return;
    call_.check();
    const std::size_t kept = at_hand_.size();
    if (kept > 0) std::memmove(window_.data(), at_hand_.data(), kept);
    const std::size_t more = std::min<std::uint64_t>(
        rest_.size, (file_.remote() ? kRemoteDirectoryWindow : kLocalDirectoryWindow) - kept);
    window_.resize(kept + more);
    file_.object(call_)->read(rest_.offset, MutableBytes(window_).subspan(kept), call_);
    rest_ = {rest_.offset + more, rest_.size - more};
    at_hand_ = window_;
  }

  const PinnedFile& file_;
  ByteRange rest_;
  Call& call_;
  std::vector<std::byte> window_;
  Bytes at_hand_;
};

// Empty if there is none.
Bytes extra_field(Bytes fields, std::uint16_t id) {
  while (fields.size() >= 4) {
    const std::size_t size = load<std::uint16_t>(&fields[2]);
    if (size > fields.size() - 4) break;
    if (load<std::uint16_t>(fields.data()) == id) return fields.subspan(4, size);
    fields = fields.subspan(4 + size);
  }
  return {};
}

std::string name_of(Bytes name, Bytes fields, std::uint16_t flags) {
  // Info-ZIP's field has the CRC of the name that it stands for. If that differs, another program
  // has renamed the entry, and the field is stale.
  const Bytes unicode = extra_field(fields, kUnicodePathField);
  if (unicode.size() > 5 && load<std::uint32_t>(&unicode[1]) == crc32(name)) {
    return std::string(as_text(unicode.subspan(5)));
  }
  return to_utf8(as_text(name), (flags & kMarkedUtf8) != 0);
}

struct Parsed {
  Record record;
  std::size_t least_header_size = 0;
  std::size_t descriptor_size = 0;  // The likely one.
};

Parsed parse_record(Cursor& cursor, const PinnedFile& file, const EndRecord& end) {
  Bytes bytes = cursor.peek(kRecordSize);
  if (!as_text(bytes).starts_with(kRecordMark)) fail_directory(file, "a record lacks its mark");
  const auto u16 = [&](std::size_t at) { return load<std::uint16_t>(&bytes[at]); };
  const auto u32 = [&](std::size_t at) { return load<std::uint32_t>(&bytes[at]); };
  bytes = cursor.peek(kRecordSize + u16(28) + u16(30) + u16(32));
  cursor.skip(bytes.size());
  const Bytes name = bytes.subspan(kRecordSize, u16(28));
  const Bytes fields = bytes.subspan(kRecordSize + name.size(), u16(30));
  const std::uint16_t flags = u16(8);

  EntryInfo info = {.offset = u32(42),
                    .stored_size = u32(20),
                    .size = u32(24),
                    .crc = u32(16),
                    .method = u16(10)};
  Bytes wide = extra_field(fields, kZip64Field);
  for (std::uint64_t* number : {&info.size, &info.stored_size, &info.offset}) {
    if (*number != UINT32_MAX || wide.size() < 8) continue;
    *number = load<std::uint64_t>(wide.data());
    wide = wide.subspan(8);
  }
  const std::uint64_t room = end.directory.offset - end.shift;
  if (info.offset > room || room - info.offset < kLocalHeaderSize ||
      info.stored_size > room - info.offset - kLocalHeaderSize || info.size > INT64_MAX) {
    fail_directory(file, "an entry lies outside the archive");
  }
  info.offset += end.shift;

  Parsed parsed = {.record = {.info = info,
                              .name = name_of(name, fields, flags),
                              .encrypted = (flags & kEncrypted) != 0},
                   .least_header_size = kLocalHeaderSize + name.size()};
  Record& record = parsed.record;
  const std::uint32_t unix_type = u32(38) >> 28;
  record.is_link = unix_type == 0xa;
  record.is_folder = record.name.ends_with('/') || record.name.ends_with('\\') ||
                     (info.size == 0 && (unix_type == 0x4 || (u32(38) & 0x10) != 0));
  if ((flags & kHasDescriptor) != 0) parsed.descriptor_size = info.size < UINT32_MAX ? 16 : 24;
  return parsed;
}

void guess_header_size(Parsed& parsed, std::uint64_t next_offset) {
  EntryInfo& info = parsed.record.info;
  const std::uint64_t others = info.offset + info.stored_size + parsed.descriptor_size;
  const std::uint64_t size = next_offset - std::min(next_offset, others);
  if (size < parsed.least_header_size || size > UINT16_MAX) return;
  info.likely_header_size = static_cast<std::uint16_t>(size);
  parsed.record.header_size_certain =
      size == parsed.least_header_size && parsed.descriptor_size == 0;
}

}  // namespace

void for_each_record(const PinnedFile& file, const EndRecord& end, Bytes tail,
                     FunctionRef<void(const Record&)> visit, Call& call) {
  std::optional<Parsed> last;
  const auto finish_last = [&](std::uint64_t next_offset) {
    if (!last) return;
    guess_header_size(*last, next_offset);
    last->record.header_size_certain &= end.shift == 0;
    visit(last->record);
  };
  std::uint64_t count = 0;
  for (Cursor cursor(file, end.directory, tail, call); !cursor.done(); ++count) {
    Parsed parsed = parse_record(cursor, file, end);
    finish_last(parsed.record.info.offset);
    last = std::move(parsed);
  }
  finish_last(end.directory.offset);
  // Writers that know nothing of Zip64 let the count wrap, or stop at its largest value.
  const bool wrapped = !end.zip64 && count > UINT16_MAX &&
                       (end.entries == UINT16_MAX || end.entries == count % 65536);
  if (count != end.entries && !wrapped) {
    fail_directory(file, fmt::format("it has {} entries instead of {}", count, end.entries));
  }
}

}  // namespace headrace::zip
