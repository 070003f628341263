#pragma once

#include <deque>
#include <span>
#include <unordered_map>
#include <vector>

#include "loader/sample_slot_pool.h"

namespace headrace::loading {

// Tracks one field's samples from waiting, through being read into a slot, to being delivered to a
// batch. It does no I/O and locks nothing: see BatchScheduler and Prefetcher.
//
// Reads are coalesced. They start in the order of positions, each with the first sample that has no
// slot. A read also takes that sample's *followers*: the later samples of its chunk group within
// the plan's lookahead, since their chunks are being decoded anyway. Followers are *early*, and
// keep their slots until their batches are open.
//
// It cannot stall, because:
// - Early samples hold at most FieldPlan::early_slots slots, which is fewer than all. The other
//   samples get their slots in order. So the oldest undelivered position either has a slot or can
//   get one.
// - A read waits for enough slots for all of its followers only while that is harmless: either
//   samples in transit are about to free slots, or no open batch needs the read yet. Otherwise it
//   starts with as many followers as fit, and the rest are read later.
class FieldQueue {
 public:
  // Covers the positions [first, end). `cursor` must be at `first`.
  FieldQueue(const StoreCatalog::Field& field, const FieldPlan& plan, SampleOrder::Cursor cursor,
             std::int64_t first, std::int64_t end, MemoryReservation& reservation);

  SampleSlotPool& slot_pool() { return slot_pool_; }
  // The first position that has no slot yet.
  std::int64_t next_unread() const { return next_unread_; }
  // The sample at `position`, which must not be in an open batch yet.
  std::int64_t sample_at(std::int64_t position);

  // Assigns slots to the next samples to read, which are of one chunk group. Returns none if they
  // must wait for slots, or if none is left. Pass them to finish_read() once they are decoded.
  std::vector<SampleSlot> next_read();
  void finish_read(std::span<const SampleSlot> slots);

  // Notes that the positions before `end` are in open batches.
  void open_until(std::int64_t end);
  // Returns samples that are decoded and whose batches are open, the most recently ready first.
  // Pass them to finish_delivery(), which frees their slots.
  std::vector<SampleSlot> next_delivery(std::size_t max_count);
  void finish_delivery(std::span<const SampleSlot> slots);

 private:
  struct QueuedSample {
    // A staged sample is decoded, and in its slot.
    enum class State : std::uint8_t { waiting, reading, staged, delivered };

    std::int64_t sample;
    std::byte* slot = nullptr;
    // The distance to the next known position of the same chunk group, or zero if there is none.
    std::uint32_t next_in_group = 0;
    State state = State::waiting;
    bool early = false;
  };

  QueuedSample& at(std::int64_t position) {
    return entries_[static_cast<std::size_t>(position - first_position_)];
  }
  // Draws samples from the cursor up to position `end`, and links those of each chunk group.
  void extend_until(std::int64_t end);
  // Counts the followers of the next unread sample. It stops once they exceed the early slots.
  std::int64_t count_followers();
  SampleSlot assign_slot(std::int64_t position, bool early);

  const ChunkGroups& chunk_groups_;
  const FieldPlan plan_;
  const std::int64_t end_;
  SampleOrder::Cursor cursor_;
  SampleSlotPool slot_pool_;
  std::deque<QueuedSample> entries_;
  std::int64_t first_position_;  // The position of entries_.front().
  std::int64_t next_unread_;
  std::int64_t open_end_;  // The positions before this one are in open batches.
  // The last known position of each chunk group that has a waiting sample. The key is the group's
  // first sample.
  std::unordered_map<std::int64_t, std::int64_t> last_position_of_group_;
  std::int64_t followers_ = -1;        // The cached result of count_followers(), or -1.
  std::int64_t early_slots_used_ = 0;  // Slots that hold early samples.
  std::int64_t in_transit_ = 0;  // Samples that are being read, deliverable or being delivered.
  std::vector<std::int64_t> deliverable_;  // Positions that are staged and in an open batch.
};

}  // namespace headrace::loading
