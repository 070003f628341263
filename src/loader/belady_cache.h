#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <set>
#include <unordered_map>
#include <vector>

namespace headrace::loading {

// Assigns a fixed number of slots to items whose uses are announced in advance. It evicts the item
// whose next use is farthest away (Belady's algorithm), which gives the fewest misses. It holds no
// values and locks nothing.
class BeladyCache {
 public:
  static constexpr std::int64_t kNever = INT64_MAX;
  // An estimate of the bookkeeping for each announced use, and for each slot.
  static constexpr double kMemoryPerEntry = 96;

  struct Use {
    std::int64_t item;
    std::size_t slot;
    bool is_miss;  // The slot does not hold the item yet.
    // The number of the item's next use, or kNever. Uses are numbered as they are announced.
    std::int64_t next;
  };

  explicit BeladyCache(std::size_t slots) : capacity_(slots) {}

  void announce(std::int64_t item);
  // The uses that have been announced and not acquired.
  std::int64_t pending() const { return std::ssize(uses_); }
  // Takes the oldest pending use, and pins its item's slot until release(). Returns nothing if the
  // item needs a slot and all are pinned. An item that has no further use gives up its slot before
  // a new slot is used, so that as few pages as possible are touched.
  std::optional<Use> acquire();
  void release(std::size_t slot);

 private:
  static constexpr std::size_t kNoSlot = SIZE_MAX;

  struct PendingUse {
    std::int64_t item;
    std::int64_t next = kNever;
  };
  struct Item {
    std::int64_t last_use = -1;
    std::size_t slot = kNoSlot;
  };
  struct Slot {
    std::int64_t item = 0;
    std::int64_t next_use = kNever;
    int pins = 0;
  };

  std::size_t take_slot();

  const std::size_t capacity_;
  std::deque<PendingUse> uses_;
  std::int64_t first_use_ = 0;                    // The number of uses_.front().
  std::unordered_map<std::int64_t, Item> items_;  // Those that have a slot or a pending use.
  std::vector<Slot> slots_;
  std::set<std::pair<std::int64_t, std::size_t>> unpinned_;  // By their next use.
};

}  // namespace headrace::loading
