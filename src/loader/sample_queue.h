#pragma once

#include <deque>
#include <span>
#include <unordered_map>
#include <vector>

#include "loader/field_queue.h"

namespace headrace::loading {

// The FieldQueue whose slots each hold one sample.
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
class SampleQueue final : public FieldQueue {
 public:
  // Covers the positions [first, end). `cursor` must be at `first`.
  SampleQueue(const SampleIndex& samples, const StoreCatalog::Field& field, const FieldPlan& plan,
              SampleOrder::Cursor cursor, std::int64_t first, std::int64_t end,
              MemoryReservation& reservation);

  SlotPool& slot_pool() override { return slot_pool_; }
  std::int64_t next_unread() const override { return next_unread_; }
  std::int64_t sample_at(std::int64_t position) override;
  // The samples of a read are of one chunk group.
  std::optional<SlotRead> next_read() override;
  void finish_read(const SlotRead& read) override;
  void open_until(std::int64_t end) override;
  // The most recently decoded come first, since they are in the CPU's cache.
  std::vector<StagedSample> next_delivery(std::size_t max_count) override;
  void finish_delivery(std::span<const StagedSample> samples) override;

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
  // The position of the follower after this position, or -1.
  std::int64_t follower_of(std::int64_t position);
  void assign_slot(std::int64_t position, bool early);
  SlotRead read_of(std::vector<std::int64_t> positions);

  const SampleIndex& samples_;
  const FieldLayout& layout_;
  const ChunkGroups& chunk_groups_;
  const FieldPlan plan_;
  const std::int64_t end_;
  SampleOrder::Cursor cursor_;
  SlotPool slot_pool_;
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
