#pragma once

#include <condition_variable>
#include <cstdint>
#include <mutex>

#include "runtime/call.h"

namespace headrace::net {

// An adaptive limit on the number of concurrent requests, much like TCP's congestion window.
// Thread-safe.
//
// Invariants:
// - Each answered request raises the limit by one, so it doubles with each round trip. It grows
//   only while at least half of it is in use, and never beyond `max_limit`.
// - When the server throttles a request, the limit falls by a fixed factor, and then grows more
//   slowly for a while.
// - A ticket records how many decreases came before its request. Only requests that started after
//   the last decrease can change the limit, so a burst of rejections lowers it once.
class Throttle {
 public:
  // `throttled` means that the server asked for fewer requests. `failed` leaves the limit alone.
  enum class Outcome { answered, throttled, failed };

  explicit Throttle(int max_limit);

  // Waits until another request may start. Pass the returned ticket to release().
  std::uint64_t acquire(Call& call);
  void release(std::uint64_t ticket, Outcome outcome);

  int limit();

 private:
  const double max_limit_;
  std::mutex mutex_;  // Guards all below.
  std::condition_variable slot_freed_;
  double limit_;
  int in_flight_ = 0;
  std::uint64_t decreases_ = 0;
  Clock::time_point slow_growth_until_ = {};
};

}  // namespace headrace::net
