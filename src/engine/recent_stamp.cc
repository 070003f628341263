#include "engine/recent_stamp.h"

#include <fmt/format.h>

#include <array>
#include <vector>

#include "base/changes.h"
#include "base/checksum.h"
#include "base/fingerprint.h"

namespace headrace {
namespace {

// Any other value is the fingerprint of a version.
constexpr std::uint64_t kNotRead = 0;
constexpr std::uint64_t kNoObject = 1;
constexpr std::uint64_t kUnknownVersion = 2;

std::uint64_t version_in(const StoredObject& stored) {
  if (!stored.object) return kNoObject;
  const std::string version = stored.object->version();
  // A file that has chunks inside it notices by itself that it has changed.
  return version.empty() && !stored.key.empty() ? kUnknownVersion : fingerprint(version);
}

// For a file so young that its successor could get the same time.
std::uint64_t content_print(const Object& file) {
  constexpr std::uint64_t kLargest = 4 * kMiB;
  if (file.size() > kLargest) return kUnknownVersion;
  Call own;
  std::vector<std::byte> bytes(std::min<std::uint64_t>(file.size(), 64 * kKiB));
  std::uint32_t sum = 0;
  for (std::uint64_t offset = 0; offset < file.size(); offset += bytes.size()) {
    bytes.resize(std::min<std::uint64_t>(bytes.size(), file.size() - offset));
    file.read(offset, bytes, own);
    // Not CRC-32C, which is the same for all chunks that end with their own.
    sum = crc32(bytes, sum);
  }
  return fingerprint(fmt::format("{} {} {}", file.tag(), file.size(), sum));
}

}  // namespace

Stamp::Stamp(const Region& region, std::int64_t object)
    : object_(object),
      // We never write to a file that has chunks inside it, but may erase it.
      key_(region.metadata->locator ? "" : region.metadata->key(object)),
      changes_(changes_at(key_)),
      version_(kNotRead) {}

void Stamp::note(const StoredObject& stored, const Store& store) {
  if (noted_.exchange(&stored) == &stored) return;
  std::uint64_t version = version_in(stored);
  if (version == kUnknownVersion && !store.remote()) {
    by_content_ = true;
    version = content_print(*stored.object);
  }
  std::uint64_t before = kNotRead;
  if (!version_.compare_exchange_strong(before, version) && before != version)
    version_ = kUnknownVersion;
}

bool Stamp::may_hold(const Store& store) const {
  return changes_at(key_) == changes_ && (version_ != kUnknownVersion || store.traits().immutable);
}

bool Stamp::needs_check(const Store& store, const Call& call) const {
  return seen_at_.load() < call.start() && !store.traits().immutable;
}

bool Stamp::holds(const Region& region, Call& call) {
  if (!needs_check(*region.store, call)) return true;
  const std::uint64_t known = version_;
  if (known == kUnknownVersion) return false;
  const auto asked = Clock::now();
  const Metadata& metadata = *region.metadata;
  // Not a shard's index, which may be large.
  const ObjectPointer now =
      metadata.locator || !metadata.sharding
          ? open_object(*region.store, metadata, object_, {}, call)
          : std::make_shared<StoredObject>(StoredObject{key_, region.store->open(key_, {}, call)});
  const std::uint64_t version = version_in(*now);
  if (version != known) {
    if (!by_content_ || !now->object || content_print(*now->object) != known) return false;
    if (version != kUnknownVersion) version_ = version;
  }
  // Only a read makes a remote file show that it has been replaced.
  if (metadata.locator && region.store->remote() && now->object && now->object->size() > 0) {
    std::array<std::byte, 1> first{};
    now->object->read(0, first, call);
  }
  if (version_ == kNoObject) region.require_current(call);
  seen_at_ = asked;
  return true;
}

}  // namespace headrace
