#pragma once

#include <deque>

#include "loader/belady_cache.h"
#include "loader/field_queue.h"

namespace headrace::loading {

// The FieldQueue for patches that share chunks. Its slots hold decoded cells (see CellGrid), from
// which each patch is gathered. A cell stays for later patches until a BeladyCache evicts it.
//
// Positions are *admitted* in order: each of their cells is pinned, and read if it has no slot.
// Admission runs ahead of the deliveries until FieldPlan::early_slots cells have been read for
// undelivered positions. It cannot stall, because the plan has slots for all cells of any one
// sample, and the positions before that one release theirs.
class CellQueue final : public FieldQueue {
 public:
  // Covers the positions [first, end). `cursor` must be at `first`.
  CellQueue(const SampleIndex& samples, const StoreCatalog::Field& field, const FieldPlan& plan,
            SampleOrder::Cursor cursor, std::int64_t first, std::int64_t end,
            MemoryReservation& reservation);

  SlotPool& slot_pool() override { return slot_pool_; }
  std::int64_t next_unread() const override { return next_unadmitted_; }
  std::int64_t sample_at(std::int64_t position) override;
  std::optional<SlotRead> next_read() override;
  void finish_read(const SlotRead& read) override;
  void open_until(std::int64_t end) override;
  std::vector<StagedSample> next_delivery(std::size_t max_count) override;
  void finish_delivery(std::span<const StagedSample> samples) override;

 private:
  struct QueuedSample {
    std::int64_t sample;
    std::int64_t first_use;  // As the BeladyCache numbers them.
    int cells = 0;
    int missing = 0;  // The cells that are not yet pinned and decoded.
    int reads = 0;    // The cells that were read for this sample.
    bool delivered = false;
    std::vector<std::byte*> slots = {};
  };
  struct CellSlot {
    bool decoded = false;
    std::vector<std::int64_t> waiting;  // The positions that wait for it to be.
  };

  QueuedSample& at(std::int64_t position) {
    return entries_[static_cast<std::size_t>(position - first_position_)];
  }
  // Draws samples from the cursor up to position `end`, and announces their cells.
  void extend_until(std::int64_t end);
  // Pins cells, up to the first that must be read.
  void admit();
  void note_cell_ready(std::int64_t position);

  const SampleIndex& samples_;
  const StoreCatalog::Field& field_;
  const FieldPlan plan_;
  const std::int64_t end_;
  SampleOrder::Cursor cursor_;
  SlotPool slot_pool_;
  BeladyCache cache_;
  std::vector<CellSlot> cell_slots_;
  std::deque<QueuedSample> entries_;
  std::int64_t first_position_;  // The position of entries_.front().
  std::int64_t next_unadmitted_;
  std::int64_t open_end_;  // The positions before this one are in open batches.
  std::int64_t uses_ = 0;
  std::int64_t early_reads_ = 0;  // QueuedSample::reads, summed over the undelivered positions.
  std::optional<SlotRead> next_read_;
  std::deque<std::int64_t> deliverable_;
};

}  // namespace headrace::loading
