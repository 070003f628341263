// Lets a forked child keep using stores, although its parent's threads were using them at the fork.
//
// A child inherits every mutex in the state that it had, but none of the threads that would unlock
// it. So each piece of shared state is protected in one of three ways:
// - State that the child can do without, such as connections and throttles, lives in per_process(),
//   and the child starts with a new one.
// - State that is locked briefly, including that inside libraries, is used under NoFork or
//   ForkSafeLock. A fork waits until no thread holds either.
// - State that is locked for as long as a request uses ForkSafeMutex, which the child finds
//   unlocked. The state must be valid at every moment, since the fork can come in the middle.
#pragma once

#include <atomic>
#include <mutex>

#include "runtime/call.h"

namespace headrace::net {

// Delays any fork until it is destroyed. Hold one around calls into libcurl and OpenSSL, which have
// locks of their own. While holding it, never wait for anything slow, and never call per_process(),
// which may wait for the fork. It may be nested.
class NoFork {
 public:
  NoFork();
  NoFork(const NoFork&) = delete;
  NoFork& operator=(const NoFork&) = delete;
  ~NoFork();
};

// Locks a mutex that a child inherits, and delays any fork meanwhile. Hold it only briefly.
class ForkSafeLock {
 public:
  explicit ForkSafeLock(std::mutex& mutex) : lock_(mutex) {}

 private:
  NoFork no_fork_;
  std::scoped_lock<std::mutex> lock_;
};

// A mutex that may be held for long, as during a request. It does not delay a fork: the child finds
// it unlocked. Works with std::unique_lock.
class ForkSafeMutex {
 public:
  bool try_lock();
  void unlock() { holder_ = nullptr; }
  // Waits for the lock, and throws if the call is interrupted first.
  std::unique_lock<ForkSafeMutex> take(Call& call);

 private:
  // Identifies the process that holds the lock. Any other process treats it as free.
  std::atomic<const void*> holder_ = nullptr;
};

}  // namespace headrace::net
