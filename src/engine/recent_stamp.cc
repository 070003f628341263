#include "engine/recent_stamp.h"

#include <vector>

#include "base/changes.h"
#include "base/checksum.h"
#include "format/locator.h"

namespace headrace {
namespace {

constexpr auto kRemoteStampLife = std::chrono::seconds(30);
constexpr std::uint64_t kLargestYoungFile = 4 * kMiB;

bool has_own_files(const Region& region) {
  return !region.metadata->locator && region.store->folder();
}

// File times move on in ticks: of a few milliseconds, or on some file systems of seconds.
bool is_young(const os::FileStatus& file) {
  using std::chrono::nanoseconds;
  const nanoseconds now = std::chrono::system_clock::now().time_since_epoch();
  const nanoseconds tick = std::chrono::milliseconds(file.modified_ns % 1'000'000 == 0 ? 2000 : 20);
  return file.modified_ns > (now - tick).count();
}

std::uint32_t checksum_of(const os::File& file, std::uint64_t size) {
  std::vector<std::byte> bytes(std::min<std::uint64_t>(size, 64 * kKiB));
  std::uint32_t sum = 0;
  for (std::uint64_t offset = 0; offset < size; offset += bytes.size()) {
    sum = crc32c(Bytes(bytes).first(file.read(offset, bytes)), sum);
  }
  return sum;
}

}  // namespace

std::shared_ptr<Stamp> Stamp::take(const Region& region, std::int64_t object, Call& call) {
  auto stamp = std::make_shared<Stamp>();
  stamp->object_ = object;
  // We never write to a file that has chunks inside it, but may erase it.
  if (!region.metadata->locator) stamp->key_ = region.metadata->key(object);
  stamp->changes_ = changes_at(stamp->key_);
  stamp->taken_ = Clock::now();
  if (region.store->remote()) return stamp;
  if (!has_own_files(region)) {
    stamp->tag_ = stamp->tag(region, call);
    return stamp;
  }
  if (region.metadata->keys.separator_unknown) return nullptr;
  // Opening it makes a network file system ask its server, which a look at its status does not.
  const auto file = os::File::open(region.store->name(stamp->key_));
  if (!file) return stamp;
  const os::FileStatus status = file->status();
  stamp->file_ = status;
  stamp->young_ = is_young(status);
  if (status.type != os::FileType::regular || (stamp->young_ && status.size > kLargestYoungFile))
    return nullptr;
  if (stamp->young_) stamp->checksum_ = checksum_of(*file, status.size);
  return stamp;
}

bool Stamp::holds(const Region& region, Call& call) {
  if (changes_at(key_) != changes_) return false;
  if (region.store->remote()) return Clock::now() - taken_ < kRemoteStampLife;
  return has_own_files(region) ? file_is_unchanged(region) : tag(region, call) == tag_;
}

std::optional<std::string> Stamp::tag(const Region& region, Call& call) const {
  const ObjectPointer stored = open_object(*region.store, *region.metadata, object_, {}, call);
  return stored->object ? std::optional(stored->object->tag()) : std::nullopt;
}

bool Stamp::file_is_unchanged(const Region& region) {
  const auto file = os::File::open(region.store->name(key_));
  if (!file || !file_) return !file && !file_;
  const os::FileStatus now = file->status();
  if (!now.same_file(*file_) || now.size != file_->size || now.modified_ns != file_->modified_ns)
    return false;
  if (!young_) return true;
  const bool still_young = is_young(now);
  if (checksum_of(*file, now.size) != checksum_) return false;
  if (!still_young) young_ = false;
  return true;
}

}  // namespace headrace
