// Waiting for another thread, in a way that an interrupt can end.
#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>

#include "base/function_ref.h"
#include "runtime/call.h"

namespace headrace {

using Lock = std::unique_lock<std::mutex>;

// Releases a lock for a scope, and takes it again however that scope ends.
class ScopedUnlock {
 public:
  explicit ScopedUnlock(Lock& lock) : lock_(lock) { lock_.unlock(); }
  ScopedUnlock(const ScopedUnlock&) = delete;
  ScopedUnlock& operator=(const ScopedUnlock&) = delete;
  ~ScopedUnlock() { lock_.lock(); }

 private:
  Lock& lock_;
};

struct WaitOptions {
  // Runs after each `interval` of waiting, and ends the wait by throwing. It may run the user's
  // callbacks, so the lock is released for it.
  FunctionRef<void()> poll;
  Clock::duration interval = Call::kPollInterval;
  std::optional<Clock::time_point> deadline = {};
};

// Waits on `changed` until `done` returns true, or returns false at the deadline. `done` runs under
// the lock and never again once it is true, so it may claim what it waited for. The lock is held on
// return, and also when this throws.
bool wait_until(Lock& lock, std::condition_variable& changed, FunctionRef<bool()> done,
                const WaitOptions& options);

// The usual case: throws ErrorKind::interrupted once `call` is stopped.
void wait_until(Lock& lock, std::condition_variable& changed, FunctionRef<bool()> done, Call& call);

}  // namespace headrace
