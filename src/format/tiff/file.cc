#include "format/tiff/file.h"

#include <algorithm>
#include <bit>

#include "base/input_limits.h"
#include "base/lfs_pointer.h"

namespace headrace::tiff {
namespace {

using namespace std::string_view_literals;

// A directory with more entries is taken to be damaged.
constexpr std::uint64_t kMaxFields = 4096;
// The PagedReader's page size for a secondary file, which trades requests for less memory.
constexpr std::size_t kSecondaryPageSize = 8 * kKiB;

// The size of one value of a TIFF field type. Zero for a type that does not exist.
std::size_t type_size(std::uint16_t type) {
  constexpr std::array<std::size_t, 19> kSizes = {0, 1, 1, 2, 4, 8, 1, 1, 2, 4,
                                                  8, 4, 8, 4, 0, 0, 8, 8, 8};
  return type < kSizes.size() ? kSizes[type] : 0;
}

bool is_integer_type(std::uint16_t type) {
  constexpr std::array kIntegerTypes = {1, 3, 4, 6, 8, 9, 13, 16, 17, 18};
  return std::ranges::count(kIntegerTypes, type) > 0;
}

}  // namespace

const Field* Directory::find(Tag tag) const {
  const auto found = std::ranges::find(fields, tag, &Field::tag);
  return found == fields.end() || found->count == 0 ? nullptr : &*found;
}

File::File(PinnedFile pinned_file, Role role, Call& call)
    : pinned_file_(std::move(pinned_file)), role_(role), call_(call) {
  const std::string_view start = as_text(pinned_file_.start());
  if (start.empty()) refuse(ErrorKind::damaged, "is empty (interrupted write?)");
  if (starts_lfs_pointer(start)) refuse(ErrorKind::damaged, "{}", kLfsPointerCause);
  if (start.starts_with("II+\0"sv) || start.starts_with("MM\0+"sv)) {
    offset_size_ = 8;
  } else if (!start.starts_with("II*\0"sv) && !start.starts_with("MM\0*"sv)) {
    refuse(ErrorKind::damaged, "is not a TIFF file");
  }
  big_endian_ = start[0] == 'M';
  next_ = number_at(offset_size_, offset_size_);
  if (next_ == 0) refuse(ErrorKind::damaged, "has no pages (interrupted write?)");
}

const std::vector<std::uint64_t>& File::pages(std::int64_t wanted) {
  while (next_ != 0 && std::ssize(pages_) < wanted) {
    if (pages_.size() % 1024 == 0) call_.check();
    if (std::ssize(pages_) == kMaxPages) {
      refuse(ErrorKind::unsupported, "has more than {} pages", kMaxPages);
    }
    const std::uint64_t size = count_size() + count_entries(next_) * entry_size();
    // Brent's cycle detection: compare with the page at the last power of two.
    const bool loops = !pages_.empty() && next_ == pages_[std::bit_floor(pages_.size()) - 1];
    if (loops || directory_bytes_ + size > pinned_file_.size()) {
      refuse(ErrorKind::damaged, "its pages' directories form a loop, overlap or are cut short");
    }
    const std::uint64_t next = number_at(next_ + size, offset_size_);
    directory_bytes_ += size;
    pages_.push_back(next_);
    next_ = next;
  }
  return pages_;
}

std::uint64_t File::count_entries(std::uint64_t directory) {
  const std::uint64_t count = number_at(directory, count_size());
  if (directory < 2 * offset_size_ || count == 0 || count > kMaxFields) {
    refuse(ErrorKind::damaged, "has no valid directory at byte {}: it would hold {} tags",
           directory, count);
  }
  return count;
}

Directory File::directory(std::uint64_t offset) {
  std::vector<std::byte> entries(count_entries(offset) * entry_size());
  read(offset + count_size(), entries);
  Directory directory = {.offset = offset};
  directory.fields.reserve(entries.size() / entry_size());
  for (std::size_t at = 0; at < entries.size(); at += entry_size()) {
    const std::byte* const entry = &entries[at];
    Field field = {.tag = static_cast<Tag>(decode(entry, 2)),
                   .type = static_cast<std::uint16_t>(decode(entry + 2, 2)),
                   .count = decode(entry + 4, offset_size_)};
    std::memcpy(field.value_or_offset.data(), entry + 4 + offset_size_, offset_size_);
    directory.fields.push_back(field);
  }
  return directory;
}

std::vector<std::uint64_t> File::numbers(const Field& field, std::uint64_t first,
                                         std::uint64_t count) {
  if (!is_integer_type(field.type)) {
    refuse(ErrorKind::damaged, "its tag {} holds no whole numbers", static_cast<int>(field.tag));
  }
  const std::size_t size = type_size(field.type);
  std::vector<std::uint64_t> values(std::min(count, field.count - std::min(first, field.count)));
  std::vector<std::byte> stored(values.size() * size);
  if (!stored.empty()) read(field, first * size, stored);
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = decode(&stored[i * size], size);
  return values;
}

std::uint64_t File::number(const Directory& directory, Tag tag, std::uint64_t fallback) {
  const Field* const field = directory.find(tag);
  return field == nullptr ? fallback : numbers(*field, 0, 1).front();
}

std::optional<double> File::fraction(const Directory& directory, Tag tag) {
  const Field* const field = directory.find(tag);
  if (field == nullptr || field->type != Field::kRational) return std::nullopt;
  std::array<std::byte, 8> parts{};
  read(*field, 0, parts);
  const auto denominator = static_cast<double>(decode(&parts[4], 4));
  if (denominator == 0) return std::nullopt;
  return static_cast<double>(decode(parts.data(), 4)) / denominator;
}

std::vector<double> File::doubles(const Directory& directory, Tag tag, std::uint64_t count) {
  const Field* const field = directory.find(tag);
  if (field == nullptr || field->type != Field::kDouble) return {};
  std::vector<std::byte> stored(std::min(count, field->count) * sizeof(double));
  read(*field, 0, stored);
  std::vector<double> values;
  for (std::size_t at = 0; at < stored.size(); at += sizeof(double)) {
    values.push_back(std::bit_cast<double>(decode(&stored[at], sizeof(double))));
  }
  return values;
}

std::string File::bytes(const Field& field) {
  if (type_size(field.type) != 1) return {};
  if (field.count > pinned_file_.size() || text_bytes_ / 4 > pinned_file_.size() + kMiB) {
    refuse(ErrorKind::damaged,
           "its tag {} claims more text than the file holds (truncated upload?)",
           static_cast<int>(field.tag));
  }
  if (field.count > kMaxMetadataSize) {
    refuse(ErrorKind::unsupported, "its tag {} has {} bytes, and at most {} MiB are supported",
           static_cast<int>(field.tag), field.count, kMaxMetadataSize / kMiB);
  }
  text_bytes_ += field.count;
  std::string value(field.count, '\0');
  read(field, 0, std::as_writable_bytes(std::span(value)));
  return value;
}

std::string File::text(const Field& field) {
  std::string value = bytes(field);
  value.resize(std::min(value.find('\0'), value.size()));
  return value;
}

std::vector<std::string> File::descriptions(const Directory& directory) {
  std::vector<std::string> texts;
  for (const Field& field : directory.fields) {
    if (field.tag == Tag::description && texts.size() < 2) texts.push_back(text(field));
  }
  return texts;
}

void File::read(const Field& field, std::uint64_t skip, MutableBytes out) {
  if (field.count <= offset_size_ / type_size(field.type)) {
    std::ranges::copy(Bytes(field.value_or_offset).subspan(skip, out.size()), out.begin());
    return;
  }
  const std::uint64_t start = decode(field.value_or_offset.data(), offset_size_);
  read(start > pinned_file_.size() ? start : start + skip, out);
}

void File::warn(const std::string& message) const {
  if (role_ == Role::primary && warnings_.insert(message).second) {
    call_.warn(pinned_file_.name() + ": " + message);
  }
}

void File::read(std::uint64_t offset, MutableBytes out) {
  const Bytes start = pinned_file_.start();
  if (offset <= start.size() && out.size() <= start.size() - offset) {
    std::ranges::copy(start.subspan(offset, out.size()), out.begin());
    return;
  }
  if (!reader_)
    reader_.emplace(pinned_file_, call_, role_ == Role::secondary ? kSecondaryPageSize : 0);
  reader_->read(offset, out, call_);
}

std::uint64_t File::decode(const std::byte* from, std::size_t size) const {
  std::uint64_t value = 0;
  for (std::size_t k = 0; k < size; ++k) {
    value = value << 8 | static_cast<std::uint64_t>(from[big_endian_ ? k : size - 1 - k]);
  }
  return value;
}

std::uint64_t File::number_at(std::uint64_t offset, std::size_t size) {
  std::array<std::byte, 8> stored{};
  read(offset, MutableBytes(stored).first(size));
  return decode(stored.data(), size);
}

}  // namespace headrace::tiff
