#include "store/disk_cache/cache_entry.h"

#include <algorithm>
#include <vector>

#include "base/checksum.h"
#include "headrace/error.h"

namespace headrace {
namespace {

// The header starts with a checksum of the members of CacheEntry::Header before the usage.
constexpr std::size_t kEntryFieldsAt = 8;
constexpr std::size_t kEntryUsageAt = kEntryFieldsAt + offsetof(CacheEntry::Header, usage);
constexpr std::size_t kEntryHeaderSize = kEntryFieldsAt + sizeof(CacheEntry::Header);
static_assert(kEntryHeaderSize == 72);
constexpr std::size_t kPageChecksumSize = sizeof(std::uint32_t);
// How many checksums are read or written at a time.
constexpr std::size_t kChecksumsAtOnce = 256;
// Larger than any chunk, and small enough that offsets cannot overflow.
constexpr std::uint64_t kMaxEntrySize = std::uint64_t{1} << 60;

std::uint32_t header_checksum(const CacheEntry::Header& header) {
  return crc32c(std::as_bytes(std::span(&header, 1)).first(kEntryUsageAt - kEntryFieldsAt));
}

// Where a page's checksum starts from, so that it holds only at this place of this entry.
std::uint32_t page_seed(const CacheEntry::Header& header, std::uint64_t page) {
  return header_checksum(header) + static_cast<std::uint32_t>(page);
}

std::uint64_t checksum_offset(std::uint64_t page) {
  return kEntryHeaderSize + kPageChecksumSize * page;
}

}  // namespace

std::uint64_t CacheEntry::file_size(std::uint64_t chunk_size) {
  return checksum_offset(ceil_div<std::uint64_t>(chunk_size, kPage)) + chunk_size;
}

void CacheEntry::write(const os::File& file, const Header& header,
                       FunctionRef<Bytes(std::uint64_t offset)> piece) {
  const std::uint64_t data_start = file_size(header.size) - header.size;
  std::vector<std::uint32_t> sums;  // Those that have not been written, up to the current page's.
  std::uint64_t first_page = 0;
  for (std::uint64_t offset = 0; offset < header.size;) {
    Bytes bytes = piece(offset);
    file.write(data_start + offset, bytes);
    while (!bytes.empty()) {
      if (offset % kPage == 0) sums.push_back(page_seed(header, offset / kPage));
      const std::size_t count = std::min<std::size_t>(bytes.size(), kPage - offset % kPage);
      sums.back() = crc32c(bytes.first(count), sums.back());
      bytes = bytes.subspan(count);
      offset += count;
      if (offset == header.size || offset % (kChecksumsAtOnce * kPage) == 0) {
        file.write(checksum_offset(first_page), std::as_bytes(std::span(sums)));
        first_page += std::exchange(sums, {}).size();
      }
    }
  }
  std::array<std::byte, kEntryHeaderSize> start = {};
  store(start.data(), header_checksum(header));
  store(start.data() + kEntryFieldsAt, header);
  file.write(0, start);
}

std::optional<CacheEntry> CacheEntry::open(const std::string& path) {
  try {
    auto file = os::File::open(path, os::File::Use::update);
    if (!file) return std::nullopt;
    CacheEntry entry(std::move(*file));
    if (entry.file_.read(0, entry.start_) < kEntryHeaderSize) return std::nullopt;
    entry.header_ = load<Header>(entry.start_.data() + kEntryFieldsAt);
    if (load<std::uint32_t>(entry.start_.data()) != header_checksum(entry.header_) ||
        entry.header_.size > kMaxEntrySize) {
      return std::nullopt;
    }
    return entry;
  } catch (const Error&) {
    return std::nullopt;
  }
}

bool CacheEntry::read_pages(std::uint64_t page, MutableBytes out) const {
  const std::uint64_t data_start = file_size(header_.size) - header_.size;
  if (file_.read(data_start + page * kPage, out) != out.size()) return false;
  std::array<std::byte, kChecksumsAtOnce * kPageChecksumSize> buffer;
  Bytes sums = Bytes(start_).subspan(std::min<std::uint64_t>(checksum_offset(page), start_.size()));
  for (std::uint32_t seed = page_seed(header_, page); !out.empty(); ++page, ++seed) {
    if (sums.empty()) sums = Bytes(buffer).first(file_.read(checksum_offset(page), buffer));
    const std::size_t count = std::min(out.size(), kPage);
    if (sums.size() < kPageChecksumSize ||
        crc32c(out.first(count), seed) != load<std::uint32_t>(sums.data())) {
      return false;
    }
    sums = sums.subspan(kPageChecksumSize);
    out = out.subspan(count);
  }
  return true;
}

bool CacheEntry::read(std::uint64_t offset, MutableBytes out) const try {
  while (!out.empty()) {
    const std::size_t within = offset % kPage;
    const bool to_end = offset + out.size() == header_.size;
    std::size_t count = to_end ? out.size() : out.size() - out.size() % kPage;
    if (within == 0 && count > 0) {
      if (!read_pages(offset / kPage, out.first(count))) return false;
    } else {
      std::array<std::byte, kPage> page;
      const auto size = std::min<std::uint64_t>(kPage, header_.size - (offset - within));
      if (!read_pages(offset / kPage, MutableBytes(page).first(size))) return false;
      count = std::min(out.size(), kPage - within);
      std::memcpy(out.data(), page.data() + within, count);
    }
    offset += count;
    out = out.subspan(count);
  }
  return true;
} catch (const Error&) {
  return false;
}

void CacheEntry::note_usage(const Usage& usage) const {
  try_write(kEntryUsageAt, std::as_bytes(std::span(&usage, 1)));
}

void CacheEntry::note_validated(std::int64_t time_ns) const {
  try_write(kEntryFieldsAt + offsetof(Header, validated_ns), std::as_bytes(std::span(&time_ns, 1)));
}

void CacheEntry::try_write(std::size_t offset, Bytes bytes) const {
  try {
    file_.write(offset, bytes);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): see the header.
  }
}

}  // namespace headrace
