#pragma once

#include <string>
#include <vector>

#include "kernel/values.h"
#include "loader/prefetch_plan.h"
#include "runtime/buffer.h"

namespace headrace::loading {

// A sample with the slot that it has been given.
struct SampleSlot {
  std::int64_t sample;
  std::int64_t position;
  std::byte* data;
};

// The slots of one field.
class SampleSlotPool {
 public:
  SampleSlotPool(const FieldPlan& plan, bool strings, MemoryReservation& reservation);

  std::int64_t free() const { return slots_ - fresh_ + std::ssize(returned_); }
  // The one that was used last, so that no more pages are touched than must be.
  std::byte* take();
  void give_back(std::byte* slot) { returned_.push_back(slot); }

  // Makes these views, which lie in a slot, point to copies that last until it is used again.
  // Threads may do so for different views at once.
  void keep_strings(const MutableValues& views, const Dims& shape);

 private:
  const std::int64_t slots_;
  const std::size_t slot_size_;
  Buffer buffer_;
  std::int64_t fresh_ = 0;  // The first slot that has never been taken.
  std::vector<std::byte*> returned_;
  std::vector<std::string> strings_;  // One for each view in the buffer.
};

}  // namespace headrace::loading
