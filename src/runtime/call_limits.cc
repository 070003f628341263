#include "runtime/call_limits.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/fail.h"
#include "base/os/os.h"
#include "headrace/text.h"
#include "runtime/memory_costs.h"
#include "runtime/scratch.h"

namespace headrace {

CallLimits::CallLimits(Call& call, std::string_view operation, std::string scratch_near)
    : call_(call),
      operation_(operation),
      scratch_near_(std::move(scratch_near)),
      settings_(settings()) {
  const RunOptions& options = call.options();
  check_limits(options);
  memory_ = options.memory.value_or(settings_.memory);
  settings_.memory_was_set |= options.memory.has_value();
  settings_.threads = options.threads.value_or(settings_.threads);
  settings_.sync = options.sync.value_or(settings_.sync);
  // Reports a missing scratch folder now, and not only when some job happens to spill.
  if (options.scratch) scratch();
}

std::string CallLimits::scratch() const {
  std::string near = scratch_near_;
  while (!near.empty() && !os::status(near)) near = os::parent(near);
  return scratch_folder(call_, near);
}

void CallLimits::note_need(double bytes) {
  // An absurd layout may need more than 64 bits can count.
  constexpr double kMaxNeed = 0x1p62;
  if (call_.options().whole_process) bytes += kResidentSizeJitter;
  const auto needed = static_cast<std::uint64_t>(std::ceil(std::clamp(bytes, 0.0, kMaxNeed)));
  const std::scoped_lock lock(mutex_);
  minimum_ = std::max(minimum(), round_up<std::uint64_t>(needed, kMiB));
}

void CallLimits::grow_or_refuse(std::string_view smaller, const Call& caller,
                                std::uint64_t headroom) {
  std::unique_lock lock(mutex_);
  if (memory_was_set() || minimum() > os::usable_memory()) refuse(smaller);
  const std::uint64_t before = memory();
  const std::uint64_t grown = minimum() + headroom;
  if (grown <= before) return;
  memory_ = grown;
  lock.unlock();
  caller.warn(fmt::format("this {} needs {} of memory, more than the default limit of {}",
                          operation_, format_size(grown), format_size(before)));
}

void CallLimits::refuse(std::string_view smaller) const {
  fail(ErrorKind::memory, "this {} needs at least {} MiB, and {} is {}. Raise it{}{}.", operation_,
       minimum() / kMiB, call_.options().command_line ? "--memory" : "the memory limit",
       format_size(memory()), smaller.empty() ? "" : ", or use smaller ", smaller);
}

}  // namespace headrace
