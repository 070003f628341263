#pragma once

#include <string>
#include <vector>

#include "kernel/values.h"
#include "loader/prefetch_plan.h"
#include "runtime/buffer.h"

namespace headrace::loading {

// The slots of one field. A slot holds one decoded sample or cell, in its stored type. For one
// thread at a time, except where noted.
class SlotPool {
 public:
  SlotPool(const FieldPlan& plan, bool strings, MemoryReservation& reservation);

  std::int64_t free() const { return slots_ - fresh_ + std::ssize(returned_); }
  // Returns the most recently used free slot, so that as few pages as possible are touched.
  std::byte* take();
  void give_back(std::byte* slot) { returned_.push_back(slot); }
  // For an owner that assigns the slots itself, by their numbers.
  std::byte* at(std::size_t number) const { return buffer_.data() + number * slot_size_; }
  std::size_t number_of(const std::byte* slot) const {
    return (slot - buffer_.data()) / slot_size_;
  }

  // Copies the characters of these string views, which lie in a slot, and points the views to the
  // copies. Those last until the slot is reused. Threads may call it concurrently for different
  // views.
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
