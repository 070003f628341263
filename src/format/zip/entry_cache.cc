#include "format/zip/entry_cache.h"

#include <algorithm>

#include "base/lru_cache.h"
#include "base/per_process.h"

namespace headrace::zip {
namespace {

// Each entry may hold a file open.
constexpr std::size_t kMaxCachedEntries = 64;
// This many scratch copies are kept whatever their size, and outlast a call. Otherwise reading an
// .npz member row by row would inflate it for each row.
constexpr std::size_t kNewestCopies = 4;
// The scratch disk that the other copies may take together.
constexpr std::uint64_t kMaxOlderCopyBytes = std::uint64_t{4} * kGiB;

// Thread-safe. Closing a large file takes a while, so each method destroys what it has removed only
// after it has released the mutex.
class EntryCache {
 public:
  std::shared_ptr<EntryState> get(const void* archive, const EntryInfo& info, Call& call) {
    const Key key(address(archive), address(&info));
    States::Removed beyond_count;
    States::Removed beyond_bytes;
    std::unique_lock lock(mutex_);
    if (const StatePointer* cached = states_.find(key)) return *cached;
    auto state = std::make_shared<EntryState>(info.size);
    beyond_count = states_.insert(key, state);
    beyond_bytes = evict_older_copies();
    if (trimmer_.expired()) {
      auto trimmer = std::make_shared<Trimmer>();
      trimmer_ = trimmer;
      lock.unlock();
      call.keep(std::move(trimmer));
    }
    return state;
  }

  void forget(const void* archive) {
    States::Removed removed;
    const std::scoped_lock lock(mutex_);
    removed = states_.erase_range({address(archive), 0}, {address(archive), UINTPTR_MAX});
  }

 private:
  using Key = std::pair<std::uintptr_t, std::uintptr_t>;
  using StatePointer = std::shared_ptr<EntryState>;
  using States = LruCache<Key, StatePointer>;

  // One call that has added an entry holds it, and so trims the cache as it ends.
  struct Trimmer {
    ~Trimmer() { per_process<EntryCache>().trim(); }
  };

  static std::uintptr_t address(const void* object) {
    return reinterpret_cast<std::uintptr_t>(object);
  }

  // Needs mutex_.
  States::Removed evict_older_copies() {
    std::size_t copies = 0;
    std::uint64_t bytes = 0;
    return states_.erase_if([&](const StatePointer& state) {
      if (!state->copied || ++copies <= kNewestCopies) return false;
      bytes += state->size;
      return bytes > kMaxOlderCopyBytes;
    });
  }

  // Keeps only what is in use, and the newest large copies.
  void trim() {
    std::size_t kept = 0;
    States::Removed removed;
    const std::scoped_lock lock(mutex_);
    removed = states_.erase_if([&](const StatePointer& state) {
      if (state.use_count() > 1) return false;
      return !state->copied || state->size <= kMaxInMemorySize || ++kept > kNewestCopies;
    });
  }

  std::mutex mutex_;  // Guards all below.
  // It leaves nearly all of the process's file descriptors to others.
  States states_{
      std::clamp<std::size_t>(os::open_file_limit() / 16, kNewestCopies, kMaxCachedEntries)};
  std::weak_ptr<Trimmer> trimmer_;
};

}  // namespace

std::shared_ptr<EntryState> cached_entry_state(const void* archive, const EntryInfo& info,
                                               Call& call) {
  return per_process<EntryCache>().get(archive, info, call);
}

void forget_entry_states(const void* archive) { per_process<EntryCache>().forget(archive); }

}  // namespace headrace::zip
