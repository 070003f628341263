#pragma once

#include <condition_variable>
#include <cstdint>
#include <mutex>

#include "runtime/call.h"

namespace headrace::net {

// Limits the requests in flight to one endpoint. The limit doubles with each round trip until the
// server pushes back; it then falls, and for a while grows slowly. Thread-safe.
class Throttle {
 public:
  enum class Outcome { answered, pushed_back, failed };

  explicit Throttle(int most);

  // Waits for room. Give the ticket to leave().
  std::uint64_t enter(Call& call);
  void leave(std::uint64_t ticket, Outcome outcome);

  int limit();

 private:
  const double most_;
  std::mutex mutex_;  // Guards all below.
  std::condition_variable room_;
  double limit_;
  int in_flight_ = 0;
  std::uint64_t cuts_ = 0;
  Clock::time_point careful_until_ = {};
};

}  // namespace headrace::net
