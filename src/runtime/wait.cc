#include "runtime/wait.h"

#include <algorithm>

namespace headrace {

bool wait_until(Lock& lock, std::condition_variable& changed, FunctionRef<bool()> done,
                const WaitOptions& options) {
  const Clock::time_point deadline = options.deadline.value_or(Clock::time_point::max());
  while (!done()) {
    const Clock::time_point now = Clock::now();
    if (now >= deadline) return false;
    if (changed.wait_until(lock, std::min(now + options.interval, deadline), done)) break;
    const ScopedUnlock unlocked(lock);
    options.poll();
  }
  return true;
}

void wait_until(Lock& lock, std::condition_variable& changed, FunctionRef<bool()> done,
                Call& call) {
  wait_until(lock, changed, done,
             {.poll = [&] { call.check(); }, .interval = call.poll_interval()});
}

}  // namespace headrace
