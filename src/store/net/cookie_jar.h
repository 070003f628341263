#pragma once

#include <mutex>
#include <set>
#include <string>

#include "store/net/fork_safety.h"

namespace headrace::net {

// The cookies of one store, as the lines that libcurl reads and writes. libcurl decides which go
// where, but cannot share them between threads itself. Thread-safe.
class CookieJar {
 public:
  using Lines = std::set<std::string>;

  Lines lines() {
    const ForkSafeLock lock(mutex_);
    return lines_;
  }

  // Applies the changes of a transfer that began with `before` and ended with `after`, and keeps
  // those that other transfers made meanwhile.
  void update(const Lines& before, const Lines& after) {
    const ForkSafeLock lock(mutex_);
    for (const std::string& line : before) {
      if (!after.contains(line)) lines_.erase(line);
    }
    for (const std::string& line : after) {
      if (!before.contains(line)) lines_.insert(line);
    }
  }

 private:
  std::mutex mutex_;  // Guards lines_.
  Lines lines_;
};

}  // namespace headrace::net
