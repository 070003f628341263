#pragma once

#include <optional>
#include <span>
#include <vector>

#include "engine/source/stored_source.h"
#include "engine/view/view_source.h"
#include "loader/sample_slot_pool.h"

namespace headrace::loading {

// Reads several samples of one array into their slots. It visits each chunk once, and decodes only
// the parts of it that the samples lie in. The work is divided into steps, which are boxes of the
// array.
class CoalescedRead final : private WantedBoxes, private Receiver {
 public:
  // All samples must be in one store. `field`, `slot_pool`, `objects` and `call` must outlive the
  // read.
  CoalescedRead(const SampleIndex& samples, const StoreCatalog::Field& field,
                std::vector<SampleSlot> slots, const FieldPlan& plan, SampleSlotPool& slot_pool,
                ObjectCache& objects, Call& call);

  std::span<const SampleSlot> slots() const { return slots_; }

  // has_step(), take_step() and end_step() are for one thread at a time. A read has at least one
  // step.
  bool has_step() const { return has_step_; }
  Box take_step();
  // Notes that a step has ended. Returns true if that completes the read.
  bool end_step() { return --running_steps_ == 0 && !has_step_; }

  // fetches(), fetch() and read() are as in Source. Different steps may run concurrently.
  bool fetches() const { return source_->fetches(); }
  void fetch(const Box& step, PrefetchBuffer& fetched, MemoryReservation& reservation) {
    source_->fetch(step, fetched, reservation);
    if (stored_) stored_->require_same_array();
  }
  void read(const Box& step, PrefetchBuffer* fetched, Workspace& workspace) {
    region_.detect_replacement_on_error([&] { source_->read(step, fetched, *this, workspace); });
    if (stored_) stored_->require_same_array();
  }

 private:
  // Makes `stored_` or `view_`, and returns that.
  Source& open_source(ObjectCache& objects, Call& call);
  // Sorts the slots, fills corners_, and returns the bounding box of all samples.
  Box locate_samples(const SampleIndex& samples);
  // Advances step_ to the next box that overlaps a sample.
  void find_next_step();
  // Calls visit(part, corner, slot) for each sample that overlaps `box`, until it returns false.
  // `part` is the overlap, and `corner` is where the sample starts in the array.
  template <typename Visit>
  void for_each_part(const Box& box, const Visit& visit) const;

  void for_each_in(const Box& part, FunctionRef<void(const Box&)> visit) const override;
  void put(const Box& box, const Values& values) override;
  void absent(const Box& box) override;

  const FieldLayout& layout_;
  SampleSlotPool& slot_pool_;
  std::vector<SampleSlot> slots_;      // Sorted by sample number.
  std::vector<std::int64_t> corners_;  // The coordinates of each sample's corner, concatenated.
  const std::size_t store_;
  const ArrayRegion region_;
  const Box bounds_;
  const Dims slot_strides_;
  ReadPlan read_plan_;
  std::optional<StoredSource> stored_;
  std::optional<ViewSource> view_;
  Source* const source_;
  Walk steps_;
  Box step_;
  bool has_step_ = false;
  int running_steps_ = 0;
};

}  // namespace headrace::loading
