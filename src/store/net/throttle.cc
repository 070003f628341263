#include "store/net/throttle.h"

#include <algorithm>

#include "runtime/wait.h"

namespace headrace::net {
namespace {

constexpr double kFirstLimit = 128;
constexpr double kLeastLimit = 2;
constexpr double kCut = 0.7;
constexpr double kCarefulStep = 0.125;
constexpr auto kCarefulTime = std::chrono::seconds(10);

}  // namespace

Throttle::Throttle(int most) : most_(std::max(most, 1)), limit_(std::min(kFirstLimit, most_)) {}

std::uint64_t Throttle::enter(Call& call) {
  call.check();
  Lock lock(mutex_);
  wait_until(lock, room_, [&] { return in_flight_ + 1 <= limit_; }, call);
  ++in_flight_;
  return cuts_;
}

void Throttle::leave(std::uint64_t ticket, Outcome outcome) {
  const std::scoped_lock lock(mutex_);
  // Requests that were sent before the last cut say nothing about the limit since.
  if (outcome == Outcome::pushed_back && ticket == cuts_) {
    limit_ = std::max(std::min(kLeastLimit, most_), limit_ * kCut);
    careful_until_ = Clock::now() + kCarefulTime;
    ++cuts_;
  } else if (outcome == Outcome::answered && ticket == cuts_ && 2 * in_flight_ >= limit_) {
    limit_ = std::min(most_, limit_ + (Clock::now() < careful_until_ ? kCarefulStep : 1));
  }
  --in_flight_;
  if (in_flight_ + 1 <= limit_) room_.notify_one();
  if (in_flight_ + 2 <= limit_) room_.notify_one();
}

int Throttle::limit() {
  const std::scoped_lock lock(mutex_);
  return static_cast<int>(limit_);
}

}  // namespace headrace::net
