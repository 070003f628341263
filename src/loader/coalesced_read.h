#pragma once

#include <mutex>
#include <optional>

#include "engine/source/stored_source.h"
#include "engine/view/view_source.h"
#include "loader/field_queue.h"

namespace headrace::loading {

// Lets the reads of one array share the check that it has not been replaced, which a web server
// needs once in each epoch.
struct FirstCheck {
  std::mutex mutex;  // Guards `done`, and is held during the check.
  bool done = false;
};

// Reads several boxes of one array into their slots. It visits each chunk once, and decodes only
// the parts of it that the boxes lie in. The work is divided into steps, which are boxes too.
class CoalescedRead final : private WantedBoxes, private Receiver {
 public:
  // `layout`, `slot_pool`, `first_check`, what `objects` refers to, and `call` must outlive the
  // read.
  CoalescedRead(const FieldLayout& layout, SlotRead request, const FieldPlan& plan,
                SlotPool& slot_pool, FirstCheck& first_check, SharedObjects objects, Call& call);

  const SlotRead& request() const { return request_; }

  // has_step(), take_step() and end_step() are for one thread at a time. A read has at least one
  // step.
  bool has_step() const { return has_step_; }
  Box take_step();
  // Notes that a step has ended. Returns true if that completes the read.
  bool end_step() { return --running_steps_ == 0 && !has_step_; }

  // The rest are as in Source. Different steps may run concurrently.
  bool fetches() const { return source_->fetches(); }
  void fetch(const Box& step, PrefetchBuffer& fetched, MemoryReservation& reservation) {
    check_array_once();
    source_->fetch(step, fetched, reservation);
    if (stored_) stored_->require_same_array();
  }
  void read(const Box& step, PrefetchBuffer* fetched, Workspace& workspace) {
    region_.detect_replacement_on_error([&] { source_->read(step, fetched, *this, workspace); });
    if (stored_) stored_->require_same_array();
  }
  void validate_cached(const Box& step) {
    check_array_once();
    source_->validate_cached(step);
  }
  bool read_cached(const Box& step, Workspace& workspace) {
    return source_->read_cached(step, *this, workspace);
  }

 private:
  // Makes `stored_` or `view_`, and returns that.
  Source& open_source(SharedObjects objects, Call& call);
  void check_array_once();
  // The bounding box of all that is wanted of the array.
  Box bounds() const;
  // Advances step_ to the next step that overlaps a wanted box.
  void find_next_step();
  // Calls visit(part, corner, slot) for each wanted box that overlaps `box`, until it returns
  // false. `part` is the overlap, and `corner` is where the wanted box starts in the array.
  template <typename Visit>
  void for_each_part(const Box& box, const Visit& visit) const;

  void for_each_in(const Box& part, FunctionRef<void(const Box&)> visit) const override;
  void put(const Box& box, const Values& values) override;
  void absent(const Box& box) override;

  const FieldLayout& layout_;
  SlotPool& slot_pool_;
  FirstCheck& first_check_;
  Call& call_;
  const SlotRead request_;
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
