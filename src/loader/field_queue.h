#pragma once

#include <optional>
#include <span>
#include <vector>

#include "loader/slot_pool.h"

namespace headrace::loading {

// Boxes of one array, all of one shape, and the slots into which they are to be decoded.
struct SlotRead {
  static constexpr std::int64_t kNoUse = INT64_MAX;

  std::size_t store = 0;
  Dims extents;  // Of each box, which may extend beyond the array. A slot holds it densely.
  // The boxes' corners, concatenated. They ascend along the first axis of the sample grid.
  std::vector<std::int64_t> corners = {};
  std::vector<std::byte*> slots = {};
  std::vector<std::int64_t> ids = {};  // What its queue knows the boxes by.
  std::int64_t next_use = kNoUse;      // The next known position that needs the same chunks.
};

// A sample whose values are decoded, and wait for their batch.
struct StagedSample {
  std::int64_t sample;    // Its number in the SampleIndex.
  std::int64_t position;  // Its position in the epoch's order.
  // Either the slot that holds it, or null and the slots of its cells, in the CellGrid's order.
  std::byte* slot;
  std::span<std::byte* const> cells = {};
};

// Tracks one field's samples from waiting, through being read into slots, to being delivered to a
// batch. It does no I/O and locks nothing: see BatchScheduler and Prefetcher.
//
// Whatever the plan, and in whatever order reads and deliveries end, the oldest undelivered
// position of an open batch can always make progress.
class FieldQueue {
 public:
  virtual ~FieldQueue() = default;

  virtual SlotPool& slot_pool() = 0;
  // The first position that lacks a slot.
  virtual std::int64_t next_unread() const = 0;
  // The sample at `position`, which must not be in an open batch yet.
  virtual std::int64_t sample_at(std::int64_t position) = 0;

  // Assigns slots to what must be read next. Returns nothing if that must wait for slots, or if
  // nothing is left. Pass it to finish_read() once it is decoded.
  virtual std::optional<SlotRead> next_read() = 0;
  virtual void finish_read(const SlotRead& read) = 0;

  // Notes that the positions before `end` are in open batches.
  virtual void open_until(std::int64_t end) = 0;
  // Returns samples that are decoded and whose batches are open. Pass them to finish_delivery(),
  // which frees their slots.
  virtual std::vector<StagedSample> next_delivery(std::size_t max_count) = 0;
  virtual void finish_delivery(std::span<const StagedSample> samples) = 0;
};

}  // namespace headrace::loading
