// What lets a forked child go on using stores while its parent's threads were busy in them.
#pragma once

#include <atomic>
#include <mutex>

#include "runtime/call.h"

namespace headrace::net {

// Delays any fork until it is destroyed. Hold one around calls into libcurl and OpenSSL, whose
// locks a child would otherwise inherit taken. Under it, never wait for anything slow, nor
// call per_process(), which may wait for the fork. May nest.
class NoFork {
 public:
  NoFork();
  NoFork(const NoFork&) = delete;
  NoFork& operator=(const NoFork&) = delete;
  ~NoFork();
};

// A short lock on a mutex that a child inherits.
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
  std::atomic<const void*> holder_ = nullptr;  // Stands for the process that has it.
};

}  // namespace headrace::net
