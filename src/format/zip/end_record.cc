#include "format/zip/end_record.h"

#include <algorithm>
#include <array>

#include "base/fail.h"

namespace headrace::zip {
namespace {

constexpr std::string_view kEndMark = "PK\5\6";
constexpr std::string_view kZip64EndMark = "PK\6\6";
constexpr std::string_view kZip64LocatorMark = "PK\6\7";
constexpr std::size_t kEndSize = 22;
constexpr std::size_t kZip64EndSize = 56;
constexpr std::size_t kZip64LocatorSize = 20;
// How many occurrences of the end signature are tried. A comment would not hold more by chance.
constexpr int kMostCandidates = 16;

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
  if (marked(kZip64LocatorSize, kZip64LocatorMark)) {
    // The Zip64 record nearly always lies right before its locator. Look there first, since the
    // locator's offset is wrong if there are bytes before the archive.
    if (constexpr std::size_t kBoth = kZip64LocatorSize + kZip64EndSize;
        marked(kBoth, kZip64EndMark)) {
      return read_zip64(&tail[at - kBoth], start + at - kBoth);
    }
    const auto offset = load<std::uint64_t>(&tail[at - kZip64LocatorSize + 8]);
    std::array<std::byte, kZip64EndSize> record = {};
    if (offset < start + at && start + at - offset >= record.size()) {
      file.object(call)->read(offset, record, call);
    }
    if (as_text(record).starts_with(kZip64EndMark)) return read_zip64(record.data(), offset);
  }
  return read_plain(&tail[at], start + at);
}

}  // namespace

EndRecord find_end_record(const PinnedFile& file, Bytes tail, Call& call) {
  // Without this, a truncated archive could be mistaken for another one that is stored in it.
  const bool may_shift = !as_text(file.start()).starts_with("PK\3\4");
  bool split = false;
  std::size_t at = tail.size();
  for (int tried = 0; tried < kMostCandidates && at > 0; ++tried) {
    at = as_text(tail).rfind(kEndMark, at - 1);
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

}  // namespace headrace::zip
