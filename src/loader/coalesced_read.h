#pragma once

#include <optional>
#include <span>
#include <vector>

#include "engine/source/stored_source.h"
#include "loader/sample_slot_pool.h"

namespace headrace::loading {

// The reading of some samples of one array into their slots. It visits each chunk once, and decodes
// only the parts of it that they lie in.
class CoalescedRead final : private BoxFilter, private Receiver {
 public:
  // It borrows all but the slots.
  CoalescedRead(const SampleIndex& samples, const StoreCatalog::Field& field,
                std::vector<SampleSlot> slots, const FieldPlan& plan, SampleSlotPool& slot_pool,
                ObjectCache& objects, Call& call);

  std::span<const SampleSlot> slots() const { return slots_; }

  // For one thread at a time. There is at least one step.
  bool has_step() const { return has_step_; }
  Box take_step();
  // True for the last of all steps.
  bool end_step() { return --running_steps_ == 0 && !has_step_; }

  // As in Source. Steps may run at once.
  bool fetches() const { return source_.fetches(); }
  void fetch(const Box& step, PrefetchBuffer& fetched, MemoryReservation& reservation) {
    source_.fetch(step, fetched, reservation);
    source_.require_same_array();
  }
  void read(const Box& step, PrefetchBuffer* fetched, Workspace& workspace) {
    region_.blaming_replacement([&] { source_.read(step, fetched, *this, workspace); });
    source_.require_same_array();
  }

 private:
  Box locate_samples(const SampleIndex& samples);
  void find_next_step();
  // Calls visit(part, corner, slot) for each sample that has a part in `box`, until that is false.
  template <typename Visit>
  void for_each_part(const Box& box, const Visit& visit) const;

  void for_each_in(const Box& part, FunctionRef<void(const Box&)> visit) const override;
  void put(const Box& box, const Values& values) override;
  void absent(const Box& box) override;

  const FieldLayout& layout_;
  SampleSlotPool& slot_pool_;
  std::vector<SampleSlot> slots_;      // In the order of their samples.
  std::vector<std::int64_t> corners_;  // Of their boxes, one after the other.
  const std::size_t store_;
  const Region region_;
  const Box bounds_;
  const Dims slot_strides_;
  const Occupancy unknown_occupancy_ = {};
  ReadPlan read_plan_;
  StoredSource source_;
  Walk steps_;
  Box step_;
  bool has_step_ = false;
  int running_steps_ = 0;
};

}  // namespace headrace::loading
