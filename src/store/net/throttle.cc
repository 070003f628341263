#include "store/net/throttle.h"

#include <algorithm>

#include "runtime/wait.h"

namespace headrace::net {
namespace {

// As many as a job's prefetching starts with, so that a short job does not wait for the limit to
// grow.
constexpr double kInitialLimit = 128;
// A stronger decrease relieves a server sooner, but takes longer to recover from.
constexpr double kDecreaseFactor = 0.7;
constexpr double kMinLimit = 2;
// After a decrease, the limit grows by an eighth in each round trip instead of doubling, for this
// long.
constexpr double kSlowGrowthStep = 0.125;
constexpr auto kSlowGrowthTime = std::chrono::seconds(10);

}  // namespace

Throttle::Throttle(int max_limit)
    : max_limit_(std::max(max_limit, 1)), limit_(std::min(kInitialLimit, max_limit_)) {}

std::uint64_t Throttle::acquire(Call& call) {
  call.check();
  Lock lock(mutex_);
  wait_until(lock, slot_freed_, [&] { return in_flight_ + 1 <= limit_; }, call);
  ++in_flight_;
  return decreases_;
}

void Throttle::release(std::uint64_t ticket, Outcome outcome) {
  const std::scoped_lock lock(mutex_);
  // Requests that were sent before the last cut say nothing about the limit since.
  if (outcome == Outcome::throttled && ticket == decreases_) {
    limit_ = std::max(std::min(kMinLimit, max_limit_), limit_ * kDecreaseFactor);
    slow_growth_until_ = Clock::now() + kSlowGrowthTime;
    ++decreases_;
  } else if (outcome == Outcome::answered && ticket == decreases_ && 2 * in_flight_ >= limit_) {
    limit_ =
        std::min(max_limit_, limit_ + (Clock::now() < slow_growth_until_ ? kSlowGrowthStep : 1));
  }
  --in_flight_;
  // One waiter can take this request's slot, and a second the slot by which the limit has grown.
  if (in_flight_ + 1 <= limit_) slot_freed_.notify_one();
  if (in_flight_ + 2 <= limit_) slot_freed_.notify_one();
}

int Throttle::limit() {
  const std::scoped_lock lock(mutex_);
  return static_cast<int>(limit_);
}

}  // namespace headrace::net
