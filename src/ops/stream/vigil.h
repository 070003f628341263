#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>

#include "base/call.h"
#include "base/function_ref.h"

namespace headrace {

// How one call of a stream waits.
struct Vigil {
  // Waits with `lock` until `done`. False if the deadline comes first.
  bool wait(std::unique_lock<std::mutex>& lock, std::condition_variable& changed,
            FunctionRef<bool()> done) {
    constexpr std::chrono::milliseconds kNap(20);
    while (!done()) {
      const auto start = Clock::now();
      if (deadline && start >= *deadline) return false;
      if (!changed.wait_until(lock, std::min(start + kNap, deadline.value_or(start + kNap)),
                              done)) {
        lock.unlock();
        poll();
        lock.lock();
      }
      waited += Clock::now() - start;
    }
    return true;
  }

  FunctionRef<void()> poll;  // Throws to end the call.
  std::optional<Clock::time_point> deadline = {};
  Clock::duration waited = {};
};

}  // namespace headrace
