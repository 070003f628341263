#include "store/zip/shelf.h"

#include <algorithm>
#include <list>

#include "base/per_process.h"

namespace headrace::zip {
namespace {

constexpr std::size_t kMostItems = 64;
// Of scratch disk, beyond the newest copies.
constexpr std::uint64_t kMostBytes = std::uint64_t{4} * kGiB;
// These also outlast a call, or reading an .npz member row by row would inflate it for each row.
constexpr std::size_t kNewestCopies = 4;

struct Item {
  const void* archive;
  const Place* place;
  std::uint64_t size;
  std::shared_ptr<Visited> visited;
};

struct Shelf {
  // Closing a large file takes a while, so that is done without the mutex.
  void remove_if(FunctionRef<bool(const Item&)> doomed) {
    std::list<Item> removed;
    const std::scoped_lock lock(mutex);
    for (auto next = items.begin(); next != items.end();) {
      if (const auto item = next++; doomed(*item)) removed.splice(removed.end(), items, item);
    }
  }

  const std::size_t capacity =
      std::clamp<std::size_t>(os::open_file_limit() / 16, kNewestCopies, kMostItems);
  std::mutex mutex;       // Guards all below.
  std::list<Item> items;  // The most recently used first.
  std::weak_ptr<void> sweeper;
};

// A call keeps it until its end.
struct Sweeper {
  ~Sweeper() {
    std::size_t kept = 0;
    per_process<Shelf>().remove_if([&](const Item& item) {
      if (item.visited.use_count() > 1) return false;
      return !item.visited->copied || item.size <= kLargestHeld || ++kept > kNewestCopies;
    });
  }
};

}  // namespace

std::shared_ptr<Visited> from_shelf(const void* archive, const Place& place, Call& call) {
  auto& shelf = per_process<Shelf>();
  std::list<Item>& items = shelf.items;
  std::unique_lock lock(shelf.mutex);
  const auto found = std::ranges::find_if(
      items, [&](const Item& item) { return item.place == &place && item.archive == archive; });
  if (found != items.end()) {
    items.splice(items.begin(), items, found);
    return found->visited;
  }
  auto visited = std::make_shared<Visited>();
  items.push_front({archive, &place, place.size, visited});
  std::shared_ptr<void> sweeper;
  if (shelf.sweeper.expired()) shelf.sweeper = sweeper = std::make_shared<Sweeper>();
  lock.unlock();
  if (sweeper) call.keep(std::move(sweeper));

  std::size_t count = 0;
  std::size_t copies = 0;
  std::uint64_t bytes = 0;
  shelf.remove_if([&](const Item& item) {
    const bool older_copy = item.visited->copied && ++copies > kNewestCopies;
    if (older_copy) bytes += item.size;
    return ++count > shelf.capacity || (older_copy && bytes > kMostBytes);
  });
  return visited;
}

void clear_shelf(const void* archive) {
  per_process<Shelf>().remove_if([&](const Item& item) { return item.archive == archive; });
}

}  // namespace headrace::zip
