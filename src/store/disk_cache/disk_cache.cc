#include "store/disk_cache/disk_cache.h"

#include <cmath>

#include "base/fail.h"

namespace headrace {
namespace {

// The entries that are compared for one eviction. The victim is then, on average, among the 3% that
// are needed last.
constexpr std::size_t kEvictionCandidates = 32;
// Bounds the memory for the listing of a subfolder.
constexpr std::size_t kMaxListedEntries = 4096;
constexpr std::int64_t kMaxIdleNs = std::chrono::nanoseconds(std::chrono::hours(1)).count();
// Expected uses that are before or after any that a reader names.
constexpr double kInUseByOthers = -1;
constexpr double kUnusedForAnEpoch = 3;
constexpr double kIdle = 4;

}  // namespace

std::optional<CacheEntry> DiskCache::find(const Key& key) const {
  auto entry = CacheEntry::open(folder_.path_of(key.name));
  return entry && entry->header().key == key.check ? std::move(entry) : std::nullopt;
}

CacheEntry::Usage DiskCache::usage_for(const Use& use) const {
  return {dataset_, epoch_, use.next_use, CacheFolder::now_ns()};
}

void DiskCache::note_use(const CacheEntry& entry, const Use& use) const {
  entry.note_usage(usage_for(use));
}

bool DiskCache::is_validated(const CacheEntry& entry) const {
  const std::int64_t time = entry.header().validated_ns;
  // A time in the future shows that the clock has been set back.
  return time >= start_ns_ && time <= CacheFolder::now_ns();
}

void DiskCache::note_validated(const CacheEntry& entry) const {
  if (!is_validated(entry)) entry.note_validated(start_ns_);
}

bool DiskCache::insert(const Key& key, std::uint64_t version, std::uint64_t size, const Use& use,
                       FunctionRef<Bytes(std::uint64_t offset)> piece, Call& call) {
  const std::uint64_t file_size = CacheEntry::file_size(size);
  if (failed_ || !folder_.can_hold(file_size)) return false;
  bool in_piece = false;
  try {
    std::optional<os::File> file;
    for (const std::scoped_lock lock(mutex_); !file;) {
      folder_.remove(key.name, call);
      if (!make_room(file_size, use, call)) return false;
      // Another process may take the room first.
      file = folder_.create(key.name, file_size, call);
    }
    CacheEntry::write(*file, {key.check, version, size, usage_for(use), start_ns_},
                      [&](std::uint64_t offset) {
                        in_piece = true;
                        const Bytes bytes = piece(offset);
                        in_piece = false;
                        return bytes;
                      });
    return true;
  } catch (const Error& error) {
    if (in_piece) throw;
    give_up(error, call);
    return false;
  }
}

void DiskCache::remove(const Key& key, Call& call) {
  try {
    const std::scoped_lock lock(mutex_);
    folder_.remove(key.name, call);
  } catch (const Error& error) {
    give_up(error, call);
  }
}

void DiskCache::give_up(const Error& error, Call& call) {
  call.check();
  if (failed_.exchange(true)) return;
  call.warn(fmt::format("no more chunks are added to the cache in this epoch: {}", error.what()));
}

void DiskCache::shrink_to_fit(Call& call) {
  const std::scoped_lock lock(mutex_);
  make_room(0, {.next_use = 2 * kInUseByOthers}, call);
}

bool DiskCache::make_room(std::uint64_t size, const Use& use, Call& call) {
  while (!folder_.has_room(size, call)) {
    call.check();
    std::optional<std::uint64_t> victim;
    double latest = use.next_use;
    for (const std::uint64_t entry : next_candidates()) {
      const double expected = expected_use(entry, use.now);
      if (expected <= latest) continue;
      victim = entry;
      latest = expected;
    }
    if (!victim) return false;
    folder_.remove(*victim, call);
  }
  return true;
}

double DiskCache::expected_use(std::uint64_t entry, double now) const {
  const std::string path = folder_.path_of(entry);
  CacheEntry::Usage usage;
  if (const auto found = CacheEntry::open(path)) {
    usage = found->header().usage;
  } else if (const auto status = os::status(path)) {
    // It is being written, or its writer was killed.
    usage.used_ns = status->modified_ns;
  } else {
    return kInUseByOthers;
  }
  if (usage.dataset != dataset_) {
    const std::int64_t time = CacheFolder::now_ns();
    if (usage.used_ns >= std::max(folder_.opened_ns(), time - kMaxIdleNs)) return kInUseByOthers;
    // The longest idle goes first.
    return kIdle + (static_cast<double>(time) - static_cast<double>(usage.used_ns)) / kMaxIdleNs;
  }
  const bool in_this_run = usage.used_ns >= folder_.opened_ns();
  if (in_this_run ? usage.epoch + 1 < epoch_ : first_epoch_ < epoch_) return kUnusedForAnEpoch;
  // Another rank may be an epoch ahead. An earlier use says nothing about when the next one comes.
  if (in_this_run && usage.epoch - epoch_ <= 1 && std::isfinite(usage.next_use))
    return static_cast<double>(usage.epoch - epoch_) + usage.next_use;
  return (now + 1) / 2;
}

std::vector<std::uint64_t> DiskCache::next_candidates() {
  std::vector<std::uint64_t> next;
  for (std::uint64_t listed = 0; next.size() < kEvictionCandidates;) {
    if (!candidates_.empty()) {
      next.push_back(candidates_.back());
      candidates_.pop_back();
    } else if (listed++ < CacheFolder::kSubfolders) {
      candidates_ =
          folder_.some_entries(subfolder_++ % CacheFolder::kSubfolders, kMaxListedEntries);
    } else {
      break;
    }
  }
  return next;
}

}  // namespace headrace
