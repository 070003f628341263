#include "store/change_counter.h"

#include <array>
#include <atomic>

#include "base/fingerprint.h"
#include "headrace/detail/cache.h"

namespace headrace {
namespace {

// Counter 0 is for changes without a key. More counters would mean fewer collisions, but a slower
// count_changes(), which adds them all up.
constinit std::array<std::atomic<std::uint64_t>, 4096> change_counters = {};

std::size_t change_counter_for(std::string_view key) {
  return 1 + fingerprint(key) % (change_counters.size() - 1);
}

}  // namespace

ScopedChange::ScopedChange(std::string_view key) : counter_(change_counter_for(key)) {}

ScopedChange::~ScopedChange() { ++change_counters[counter_]; }

std::uint64_t changes_at(std::string_view key) {
  return change_counters[0] + change_counters[change_counter_for(key)];
}

void note_changes() { ++change_counters[0]; }

std::uint64_t count_changes() {
  std::uint64_t count = 0;
  for (const auto& counter : change_counters) count += counter;
  return count;
}

}  // namespace headrace
