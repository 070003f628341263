// The decoded chunks that small reads used last, kept from call to call in what jobs leave of the
// shared budget. Each opened array has a shelf of its own, so opening it again starts afresh.
#pragma once

#include <condition_variable>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <thread>
#include <vector>

#include "base/buffer.h"
#include "engine/recent_stamp.h"

namespace headrace {

// Thread-safe. What has been used twice is safe from all that has been used once.
class RecentChunks {
  struct Shelf;

 public:
  // A chunk, or a part of a large one.
  struct Place {
    std::int64_t object = 0;
    std::int64_t slot = 0;
    Box box;  // In the array's coordinates.
  };

  class Entry {
   public:
    Place place;
    std::shared_ptr<Stamp> stamp;
    Buffer values;  // In C order. Whoever claimed the entry fills it.

   private:
    friend class RecentChunks;
    enum class State { loading, ready, failed };
    using Queue = std::list<Entry*>;

    State state_ = State::loading;
    std::thread::id loader_ = std::this_thread::get_id();
    Shelf* shelf_ = nullptr;  // Null once it has been dropped.
    Queue* queue_ = nullptr;  // Null unless it is ready and kept.
    Queue::iterator in_queue_;
  };
  using EntryPointer = std::shared_ptr<Entry>;

  // One read's array, and the memory limit in force.
  struct Reader {
    const Region& region;
    const std::shared_ptr<Store>& store;
    std::uint64_t limit;
  };

  RecentChunks();
  static RecentChunks& instance();
  // The most that is kept under this limit.
  static std::uint64_t capacity(std::uint64_t limit);

  // An entry that holds all of `place`, or will. Its stamp has yet to be checked.
  EntryPointer find(const Reader& reader, const Place& place);
  // Whether to keep these. An array whose entries go unused must ask for them twice.
  bool admits(const Reader& reader, std::span<const Place* const> places);
  // A new entry, which must be settled. Or, and false, one that another thread has just claimed.
  std::pair<EntryPointer, bool> claim(const Reader& reader, const Place& place,
                                      std::shared_ptr<Stamp> stamp);
  void settle(const Reader& reader, Entry& entry, bool loaded);
  // Waits until another's entry is settled, and notes its use. False if it has no values.
  bool use(const Reader& reader, Entry& entry, Call& call);
  void drop(Entry& entry);

 private:
  struct Shelf {
    std::weak_ptr<Store> store;
    std::weak_ptr<const Locator> locator;
    Dims shape;
    Dims chunks;
    DataType type;
    std::multimap<std::pair<std::int64_t, std::int64_t>, EntryPointer> entries = {};
    std::int64_t credit = 0;                  // The bytes that may yet be kept on trust.
    std::vector<std::uint64_t> refused = {};  // Fingerprints of places, each at a fixed index.
  };

  // These need mutex_.
  Shelf& shelf_for(const Reader& reader);
  static EntryPointer find_on(const Shelf& shelf, const Place& place);
  void move_to(Entry::Queue* queue, Entry& entry);
  void remove(Entry& entry);
  void shrink(std::uint64_t limit);

  // It only draws on the pool of pages. The shared budget is respected by shrink().
  Call call_;
  Budget budget_;
  Allowance allowance_;

  std::mutex mutex_;  // Guards all below, and the private part of every entry.
  std::condition_variable settled_;
  std::list<Shelf> shelves_;  // In all three, the most recently used first.
  Entry::Queue used_once_;
  Entry::Queue used_again_;
  std::uint64_t size_ = 0;  // Of both queues.
  std::uint64_t size_used_again_ = 0;
};

}  // namespace headrace
