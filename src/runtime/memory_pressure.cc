#include "runtime/memory_pressure.h"

#include <atomic>

namespace headrace {
namespace {

constinit std::atomic<void (*)(std::uint64_t)> memory_pressure_hook = nullptr;

}  // namespace

void set_memory_pressure_hook(void (*leave)(std::uint64_t limit)) { memory_pressure_hook = leave; }

void signal_memory_pressure(const Budget& budget, std::uint64_t limit) {
  const auto leave = memory_pressure_hook.load();
  if (leave != nullptr && &budget == &shared_budget()) leave(limit);
}

}  // namespace headrace
