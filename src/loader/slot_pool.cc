#include "loader/slot_pool.h"

namespace headrace::loading {

SlotPool::SlotPool(const FieldPlan& plan, bool strings, MemoryReservation& reservation)
    : slots_(plan.slots),
      slot_size_(plan.slot_size),
      buffer_(plan.slots * plan.slot_size, reservation),
      strings_(strings ? buffer_.size() / sizeof(std::string_view) : 0) {}

std::byte* SlotPool::take() {
  HEADRACE_ASSERT(free() > 0);
  if (returned_.empty()) return at(static_cast<std::size_t>(fresh_++));
  std::byte* const slot = returned_.back();
  returned_.pop_back();
  return slot;
}

void SlotPool::keep_strings(const MutableValues& views, const Dims& shape) {
  for_each_value(views, shape, [&](std::byte* view) {
    std::string& copy = strings_[(view - buffer_.data()) / sizeof(std::string_view)];
    copy = std::string(load<std::string_view>(view));
    store(view, std::string_view(copy));
  });
}

}  // namespace headrace::loading
