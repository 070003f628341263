#pragma once

#include <optional>

#include "runtime/wait.h"

namespace headrace::streaming {

// Does the waiting for one call of a stream: it polls for interrupts, gives up at the call's
// deadline, and adds up the time spent.
struct DeadlineWaiter {
  // Waits with `lock` until `done`. False if the deadline comes first.
  bool wait(Lock& lock, std::condition_variable& changed, FunctionRef<bool()> done) {
    if (done()) return true;
    if (deadline && Clock::now() >= *deadline) return false;
    const struct Stopwatch {
      Clock::duration& total;
      Clock::time_point start = Clock::now();
      ~Stopwatch() { total += Clock::now() - start; }
    } stopwatch = {waited};
    return wait_until(lock, changed, done, {.poll = poll, .deadline = deadline});
  }

  FunctionRef<void()> poll;  // Runs now and then during a wait, and throws to end the call.
  std::optional<Clock::time_point> deadline = {};
  Clock::duration waited = {};
};

}  // namespace headrace::streaming
