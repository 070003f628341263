#pragma once

#include <deque>
#include <span>
#include <unordered_map>
#include <vector>

#include "loader/slot_pool.h"

namespace headrace::loading {

// Takes one field's samples through their slots, in the order of their positions. A sample whose
// turn it is brings along the later ones of its chunk group, as far as the plan looks ahead, since
// their chunks are then at hand. It reads nothing and locks nothing: see Prefetcher.
//
// Some slots are never given to early samples, so the oldest position always finds one.
class FieldQueue {
 public:
  // For the positions from `first`, where the cursor is, up to `end`.
  FieldQueue(const StoreCatalog::Field& field, const FieldPlan& plan, SampleOrder::Cursor cursor,
             std::int64_t first, std::int64_t end, MemoryReservation& reservation);

  SlotPool& slot_pool() { return slot_pool_; }
  // The first position that has no slot yet.
  std::int64_t turn() const { return turn_; }
  // It must not lie in an open batch yet.
  std::int64_t sample_at(std::int64_t position);

  // Samples of one chunk group to read. None if they must wait for slots. Hand them to loaded().
  std::vector<SlotRef> next_load();
  void loaded(std::span<const SlotRef> slot_refs);

  // The positions before `end` have a batch to go to.
  void open_until(std::int64_t end);
  // Samples that can go to their batch, the latest to be read first. Hand them to delivered().
  std::vector<SlotRef> next_delivery(std::size_t most);
  void delivered(std::span<const SlotRef> slot_refs);

 private:
  struct Entry {
    enum class State : std::uint8_t { waiting, loading, staged, delivered };

    std::int64_t sample;
    std::byte* slot = nullptr;
    std::uint32_t gap = 0;  // To the next position that is known to be of the same chunk group.
    State state = State::waiting;
    bool early = false;
  };

  Entry& at(std::int64_t position) {
    return entries_[static_cast<std::size_t>(position - oldest_)];
  }
  void look_until(std::int64_t end);
  std::int64_t count_followers();
  SlotRef slot_ref(std::int64_t position, bool early);

  const ChunkGroups& chunk_groups_;
  const FieldPlan plan_;
  const std::int64_t end_;
  SampleOrder::Cursor cursor_;
  SlotPool slot_pool_;
  std::deque<Entry> entries_;
  std::int64_t oldest_;  // The position of the first entry.
  std::int64_t turn_;
  std::int64_t open_;
  // For each chunk group with a waiting sample, by its leader: the last position of it.
  std::unordered_map<std::int64_t, std::int64_t> last_of_chunk_group_;
  std::int64_t followers_ = -1;  // Of the sample whose turn it is, once they are counted.
  std::int64_t early_ = 0;       // Slots that hold early samples.
  std::int64_t moving_ = 0;      // Samples that are being read, or are on their way to a batch.
  std::vector<std::int64_t> ready_;
};

}  // namespace headrace::loading
