#include "runtime/memory_pressure.h"

#include <atomic>

namespace headrace {
namespace {

constinit std::atomic<void (*)(std::uint64_t)> current_lodger = nullptr;

}  // namespace

void set_lodger(void (*leave)(std::uint64_t limit)) { current_lodger = leave; }

void evict_lodger(const Budget& budget, std::uint64_t limit) {
  const auto leave = current_lodger.load();
  if (leave != nullptr && &budget == &shared_budget()) leave(limit);
}

}  // namespace headrace
