#include "runtime/memory_pressure.h"

#include <atomic>

namespace headrace {
namespace {

constinit std::atomic<void (*)(std::uint64_t)> memory_pressure_hook = nullptr;

}  // namespace

void set_memory_pressure_hook(void (*shrink_cache)(std::uint64_t limit)) {
  memory_pressure_hook = shrink_cache;
}

void signal_memory_pressure(const Budget& budget, std::uint64_t limit) {
  const auto shrink_cache = memory_pressure_hook.load();
  if (shrink_cache != nullptr && &budget == &shared_budget()) shrink_cache(limit);
}

}  // namespace headrace
