#include "cache/cache_validator.h"

#include <fmt/format.h>

#include <array>
#include <vector>

#include "base/checksum.h"
#include "base/fingerprint.h"
#include "store/change_counter.h"

namespace headrace {
namespace {

// Any other value is the fingerprint of a version.
constexpr std::uint64_t kNotRead = 0;
constexpr std::uint64_t kNoObject = 1;
constexpr std::uint64_t kUnknownVersion = 2;

std::uint64_t version_in(const StoredObject& stored) {
  if (!stored.object) return kNoObject;
  const std::string version = stored.object->version();
  // A chunk inside a file has no key and needs no version, since reading it detects a changed file.
  return version.empty() && !stored.key.empty() ? kUnknownVersion : fingerprint(version);
}

// Stands in for the version of a file that was written so recently that a replacement could get the
// same modification time.
std::uint64_t content_fingerprint(const Object& file) {
  // Beyond this, hashing the file again for each read would cost more than the cache saves.
  constexpr std::uint64_t kMaxHashedSize = 4 * kMiB;
  if (file.size() > kMaxHashedSize) return kUnknownVersion;
  Call own;
  std::vector<std::byte> bytes(std::min<std::uint64_t>(file.size(), 64 * kKiB));
  std::uint32_t sum = 0;
  for (std::uint64_t offset = 0; offset < file.size(); offset += bytes.size()) {
    bytes.resize(std::min<std::uint64_t>(bytes.size(), file.size() - offset));
    file.read(offset, bytes, own);
    // Not CRC-32C, which has the same value for all chunks that end with their own CRC-32C.
    sum = crc32(bytes, sum);
  }
  return fingerprint(fmt::format("{} {} {}", file.tag(), file.size(), sum));
}

}  // namespace

CacheValidator::CacheValidator(const ArrayRegion& region, std::int64_t object)
    : object_(object),
      // Chunks inside a file have no key. Such a file is never written to, but it may be erased.
      key_(region.metadata->locator ? "" : region.metadata->key(object)),
      changes_(changes_at(key_)),
      version_(kNotRead) {}

void CacheValidator::record(const StoredObject& stored, const Store& store) {
  if (recorded_.exchange(&stored) == &stored) return;
  std::uint64_t version = version_in(stored);
  if (version == kUnknownVersion && !store.remote()) {
    by_content_ = true;
    version = content_fingerprint(*stored.object);
  }
  // If the chunks came from two versions of the object, neither can validate them all.
  std::uint64_t before = kNotRead;
  if (!version_.compare_exchange_strong(before, version) && before != version)
    version_ = kUnknownVersion;
}

bool CacheValidator::is_known_stale(const Store& store) const {
  return changes_at(key_) != changes_ || (version_ == kUnknownVersion && !store.traits().immutable);
}

bool CacheValidator::needs_request(const Store& store, const Call& call) const {
  return validated_at_.load() < call.start() && !store.traits().immutable;
}

bool CacheValidator::validate(const ArrayRegion& region, Call& call) {
  if (!needs_request(*region.store, call)) return true;
  const std::uint64_t known = version_;
  if (known == kUnknownVersion) return false;
  const auto asked = Clock::now();
  const Metadata& metadata = *region.metadata;
  const StoredObject now = open_without_index(*region.store, metadata, object_, call);
  const std::uint64_t version = version_in(now);
  if (version != known) {
    if (!by_content_ || !now.object || content_fingerprint(*now.object) != known) return false;
    if (version != kUnknownVersion) version_ = version;
  }
  // Only a read makes a remote file show that it has been replaced.
  if (metadata.locator && region.store->remote() && now.object && now.object->size() > 0) {
    std::array<std::byte, 1> first{};
    now.object->read(0, first, call);
  }
  // The object may be absent because the whole array is gone.
  if (version_ == kNoObject) region.require_current(call);
  validated_at_ = asked;
  return true;
}

}  // namespace headrace
