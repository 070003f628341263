#include "format/zip/records.h"

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/checksum.h"
#include "base/fail.h"
#include "base/utf8.h"

namespace headrace::zip {
namespace {

constexpr std::string_view kEndSignature = "PK\5\6";
constexpr std::string_view kZip64EndSignature = "PK\6\6";
constexpr std::string_view kZip64LocatorSignature = "PK\6\7";
constexpr std::size_t kEndSize = 22;
constexpr std::size_t kZip64EndSize = 56;
constexpr std::size_t kZip64LocatorSize = 20;
// How many occurrences of the end signature are tried. A comment would not hold more by chance.
constexpr int kMaxCandidates = 16;

struct Candidate {
  EndRecord record;
  std::uint64_t offset = 0;  // The directory should end here.
  bool split = false;
};

Candidate read_plain(const std::byte* at, std::uint64_t offset) {
  return {.record = {.directory = {load<std::uint32_t>(at + 16), load<std::uint32_t>(at + 12)},
                     .entries = load<std::uint16_t>(at + 10)},
          .offset = offset,
          .split = load<std::uint16_t>(at + 4) != 0};
}

Candidate read_zip64(const std::byte* at, std::uint64_t offset) {
  return {.record = {.directory = {load<std::uint64_t>(at + 48), load<std::uint64_t>(at + 40)},
                     .entries = load<std::uint64_t>(at + 32),
                     .zip64 = true},
          .offset = offset,
          .split = load<std::uint32_t>(at + 16) != 0};
}

// The end record at `at` in the tail, or the Zip64 record that goes with it.
Candidate read_candidate(const PinnedFile& file, Bytes tail, std::size_t at, Call& call) {
  const std::uint64_t start = file.size() - tail.size();
  const auto marked = [&](std::size_t before, std::string_view mark) {
    return at >= before && as_text(tail).substr(at - before).starts_with(mark);
  };
  if (marked(kZip64LocatorSize, kZip64LocatorSignature)) {
    // The Zip64 record nearly always lies right before its locator. Look there first, since the
    // locator's offset is wrong if there are bytes before the archive.
    if (constexpr std::size_t kBoth = kZip64LocatorSize + kZip64EndSize;
        marked(kBoth, kZip64EndSignature)) {
      return read_zip64(&tail[at - kBoth], start + at - kBoth);
    }
    const auto offset = load<std::uint64_t>(&tail[at - kZip64LocatorSize + 8]);
    std::array<std::byte, kZip64EndSize> record = {};
    if (offset < start + at && start + at - offset >= record.size()) {
      file.object(call)->read(offset, record, call);
    }
    if (as_text(record).starts_with(kZip64EndSignature)) return read_zip64(record.data(), offset);
  }
  return read_plain(&tail[at], start + at);
}

constexpr std::array<char16_t, 128> kUpperCp437 = {
    0x00c7, 0x00fc, 0x00e9, 0x00e2, 0x00e4, 0x00e0, 0x00e5, 0x00e7, 0x00ea, 0x00eb, 0x00e8, 0x00ef,
    0x00ee, 0x00ec, 0x00c4, 0x00c5, 0x00c9, 0x00e6, 0x00c6, 0x00f4, 0x00f6, 0x00f2, 0x00fb, 0x00f9,
    0x00ff, 0x00d6, 0x00dc, 0x00a2, 0x00a3, 0x00a5, 0x20a7, 0x0192, 0x00e1, 0x00ed, 0x00f3, 0x00fa,
    0x00f1, 0x00d1, 0x00aa, 0x00ba, 0x00bf, 0x2310, 0x00ac, 0x00bd, 0x00bc, 0x00a1, 0x00ab, 0x00bb,
    0x2591, 0x2592, 0x2593, 0x2502, 0x2524, 0x2561, 0x2562, 0x2556, 0x2555, 0x2563, 0x2551, 0x2557,
    0x255d, 0x255c, 0x255b, 0x2510, 0x2514, 0x2534, 0x252c, 0x251c, 0x2500, 0x253c, 0x255e, 0x255f,
    0x255a, 0x2554, 0x2569, 0x2566, 0x2560, 0x2550, 0x256c, 0x2567, 0x2568, 0x2564, 0x2565, 0x2559,
    0x2558, 0x2552, 0x2553, 0x256b, 0x256a, 0x2518, 0x250c, 0x2588, 0x2584, 0x258c, 0x2590, 0x2580,
    0x03b1, 0x00df, 0x0393, 0x03c0, 0x03a3, 0x03c3, 0x00b5, 0x03c4, 0x03a6, 0x0398, 0x03a9, 0x03b4,
    0x221e, 0x03c6, 0x03b5, 0x2229, 0x2261, 0x00b1, 0x2265, 0x2264, 0x2320, 0x2321, 0x00f7, 0x2248,
    0x00b0, 0x2219, 0x00b7, 0x221a, 0x207f, 0x00b2, 0x25a0, 0x00a0};

// Converts an entry's name. One that is not marked as UTF-8 should be CP437, but Unix programs omit
// the mark, so valid UTF-8 is taken as that.
std::string to_utf8(std::string_view name, bool marked_utf8) {
  if (marked_utf8 || is_utf8(name)) return std::string(name);
  std::string text;
  for (const char letter : name) {
    const auto byte = static_cast<unsigned char>(letter);
    append_utf8(text, byte < 0x80 ? char16_t{byte} : kUpperCp437[byte - 0x80]);
  }
  return text;
}

constexpr std::string_view kRecordSignature = "PK\1\2";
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
    buffered_ = tail.subspan(range.offset - tail_start, range.size);
    rest_.size = 0;
  }

  bool done() const { return buffered_.empty() && rest_.size == 0; }
  // The result lasts until the next peek().
  Bytes peek(std::size_t size) {
    if (buffered_.size() < size) refill();
    if (buffered_.size() < size) fail_directory(file_, "it ends within a record");
    return buffered_.first(size);
  }
  void skip(std::size_t size) { buffered_ = buffered_.subspan(size); }

 private:
  void refill() {
    if (rest_.size == 0) return;
    call_.check();
    const std::size_t kept = buffered_.size();
    if (kept > 0) std::memmove(window_.data(), buffered_.data(), kept);
    const std::size_t more = std::min<std::uint64_t>(
        rest_.size, (file_.remote() ? kRemoteDirectoryWindow : kLocalDirectoryWindow) - kept);
    window_.resize(kept + more);
    file_.object(call_)->read(rest_.offset, MutableBytes(window_).subspan(kept), call_);
    rest_ = {rest_.offset + more, rest_.size - more};
    buffered_ = window_;
  }

  const PinnedFile& file_;
  ByteRange rest_;
  Call& call_;
  std::vector<std::byte> window_;
  Bytes buffered_;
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
  std::size_t min_header_size = 0;
  std::size_t descriptor_size = 0;  // The likely one.
};

Parsed parse_record(Cursor& cursor, const PinnedFile& file, const EndRecord& end) {
  Bytes bytes = cursor.peek(kRecordSize);
  if (!as_text(bytes).starts_with(kRecordSignature))
    fail_directory(file, "a record lacks its mark");
  // The numbers below are the offsets of a central directory file header's fields. Those at 28, 30
  // and 32 are the lengths of the name, the extra fields and the comment.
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
  const std::uint64_t directory_start = end.directory.offset - end.shift;
  if (info.offset > directory_start || directory_start - info.offset < kLocalHeaderSize ||
      info.stored_size > directory_start - info.offset - kLocalHeaderSize ||
      info.size > INT64_MAX) {
    fail_directory(file, "an entry lies outside the archive");
  }
  info.offset += end.shift;

  Parsed parsed = {.record = {.info = info,
                              .name = name_of(name, fields, flags),
                              .encrypted = (flags & kEncrypted) != 0},
                   .min_header_size = kLocalHeaderSize + name.size()};
  Record& record = parsed.record;
  // The external attributes hold a Unix file type in the top bits, and DOS flags in the lowest.
  constexpr std::uint32_t kUnixLink = 0xa;
  constexpr std::uint32_t kUnixFolder = 0x4;
  constexpr std::uint32_t kDosFolder = 0x10;
  const std::uint32_t attributes = u32(38);
  const std::uint32_t unix_type = attributes >> 28;
  record.is_link = unix_type == kUnixLink;
  record.is_folder =
      record.name.ends_with('/') || record.name.ends_with('\\') ||
      (info.size == 0 && (unix_type == kUnixFolder || (attributes & kDosFolder) != 0));
  if ((flags & kHasDescriptor) != 0) parsed.descriptor_size = info.size < UINT32_MAX ? 16 : 24;
  return parsed;
}

void guess_header_size(Parsed& parsed, std::uint64_t next_offset) {
  EntryInfo& info = parsed.record.info;
  const std::uint64_t others = info.offset + info.stored_size + parsed.descriptor_size;
  const std::uint64_t size = next_offset - std::min(next_offset, others);
  if (size < parsed.min_header_size || size > UINT16_MAX) return;
  info.likely_header_size = static_cast<std::uint16_t>(size);
  parsed.record.header_size_certain = size == parsed.min_header_size && parsed.descriptor_size == 0;
}

}  // namespace

EndRecord find_end_record(const PinnedFile& file, Bytes tail, Call& call) {
  // Without this, a truncated archive could be mistaken for another one that is stored in it.
  const bool may_shift = !as_text(file.start()).starts_with("PK\3\4");
  bool split = false;
  std::size_t at = tail.size();
  for (int tried = 0; tried < kMaxCandidates && at > 0; ++tried) {
    at = as_text(tail).rfind(kEndSignature, at - 1);
    if (at == std::string_view::npos) break;
    if (tail.size() - at < kEndSize) continue;
    Candidate found = read_candidate(file, tail, at, call);
    ByteRange& directory = found.record.directory;
    split |= found.split;
    if (found.split || directory.size > found.offset ||
        directory.offset > found.offset - directory.size) {
      continue;
    }
    found.record.shift = found.offset - directory.end();
    directory.offset += found.record.shift;
    if (found.record.shift == 0 || may_shift) return found.record;
  }
  if (split) {
    fail(ErrorKind::unsupported,
         "{}: is part of a split zip archive, which is not supported. `zip -s 0` joins the parts.",
         file.name());
  }
  fail(ErrorKind::damaged,
       "{}: has no valid zip directory at its end (truncated upload, or a writer that was not "
       "closed?)",
       file.name());
}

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
