// What lets a forked child go on using stores while its parent's threads were busy in them.
#pragma once

#include <atomic>
#include <mutex>

#include "base/call.h"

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

// A lock for long work, such as a request. A child finds it free. Fits std::unique_lock.
class Turn {
 public:
  bool try_lock();
  void unlock() { holder_ = nullptr; }
  // Waits for as long as the call goes on.
  std::unique_lock<Turn> take(Call& call);

 private:
  std::atomic<const void*> holder_ = nullptr;  // Stands for the process that has it.
};

}  // namespace headrace::net
