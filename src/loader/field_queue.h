#pragma once

#include <deque>
#include <span>
#include <unordered_map>
#include <vector>

#include "loader/sample_slot_pool.h"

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

  SampleSlotPool& slot_pool() { return slot_pool_; }
  // The first position that has no slot yet.
  std::int64_t next_unread() const { return next_unread_; }
  // It must not lie in an open batch yet.
  std::int64_t sample_at(std::int64_t position);

  // Samples of one chunk group to read. None if they must wait for slots. Hand them to
  // finish_read().
  std::vector<SampleSlot> next_read();
  void finish_read(std::span<const SampleSlot> slots);

  // The positions before `end` have a batch to go to.
  void open_until(std::int64_t end);
  // Samples that can go to their batch, the latest to be read first. Hand them to
  // finish_delivery().
  std::vector<SampleSlot> next_delivery(std::size_t max_count);
  void finish_delivery(std::span<const SampleSlot> slots);

 private:
  struct QueuedSample {
    enum class State : std::uint8_t { waiting, reading, staged, delivered };

    std::int64_t sample;
    std::byte* slot = nullptr;
    std::uint32_t next_in_group =
        0;  // To the next position that is known to be of the same chunk group.
    State state = State::waiting;
    bool early = false;
  };

  QueuedSample& at(std::int64_t position) {
    return entries_[static_cast<std::size_t>(position - first_position_)];
  }
  void extend_until(std::int64_t end);
  std::int64_t count_followers();
  SampleSlot assign_slot(std::int64_t position, bool early);

  const ChunkGroups& chunk_groups_;
  const FieldPlan plan_;
  const std::int64_t end_;
  SampleOrder::Cursor cursor_;
  SampleSlotPool slot_pool_;
  std::deque<QueuedSample> entries_;
  std::int64_t first_position_;  // The position of the first entry.
  std::int64_t next_unread_;
  std::int64_t open_end_;
  // For each chunk group with a waiting sample, by its leader: the last position of it.
  std::unordered_map<std::int64_t, std::int64_t> last_position_of_group_;
  std::int64_t followers_ = -1;        // Of the sample whose turn it is, once they are counted.
  std::int64_t early_slots_used_ = 0;  // Slots that hold early samples.
  std::int64_t in_transit_ = 0;  // Samples that are being read, or are on their way to a batch.
  std::vector<std::int64_t> deliverable_;
};

}  // namespace headrace::loading
