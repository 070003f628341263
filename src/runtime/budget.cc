#include "runtime/budget.h"

#include <algorithm>
#include <utility>

#include "base/bytes.h"
#include "base/fail.h"
#include "base/per_process.h"
#include "headrace/text.h"
#include "runtime/call_reservation.h"
#include "runtime/memory_pressure.h"
#include "runtime/settings.h"
#include "runtime/timing.h"
#include "runtime/wait.h"

namespace headrace {

namespace {

// How long a request waits for pinned memory, counted from when some was last released. The wait
// must end, because the thread that could close the stream may itself be waiting for this call.
constexpr auto kMaxWaitForPinned = std::chrono::seconds(10);
// A budget inside a CallReservation is not notified when the shared budget has more free, so it
// polls. A shorter interval would start jobs sooner, but wake every waiting thread more often.
constexpr auto kBudgetPollInterval = std::chrono::milliseconds(50);

}  // namespace

std::uint64_t Budget::available(std::uint64_t limit) {
  const std::scoped_lock lock(mutex_);
  if (next_request() != nullptr) return 0;
  const std::uint64_t free = limit - std::min(taken_, limit);
  return backing_ != nullptr ? std::min(free, backing_->available()) : free;
}

bool Budget::is_blocked_by_pinned(const Request& request) const {
  return request.hard && pinned_ > 0 && pinned_ + request.size > request.limit;
}

const Budget::Request* Budget::next_request() const {
  for (const Request& request : waiting_) {
    if (!is_blocked_by_pinned(request)) return &request;
  }
  return nullptr;
}

bool Budget::try_grant(const Request& request) {
  if (next_request() != &request) return false;
  // If only pinned memory is taken, waiting would gain nothing.
  const bool alone = taken_ <= pinned_;
  bool fits = taken_ + request.size <= request.limit;
  if (backing_ != nullptr && (alone || fits)) {
    fits = (alone || request.size <= backing_->available()) &&
           backing_->try_reserve_for_jobs(taken_ + request.size);
  }
  if (alone || fits) taken_ += request.size;
  return alone || fits;
}

void Budget::take(std::uint64_t size, std::uint64_t limit, Call& call) {
  const ScopedTimer timed(call, Work::memory);
  const bool hard = settings().memory_was_set;
  const auto start = Clock::now();
  std::unique_lock lock(mutex_);
  const auto request = waiting_.insert(waiting_.end(), {size, limit, hard});
  const auto leave_queue = [&] {
    waiting_.erase(request);
    changed_.notify_all();
  };
  const auto can_never_fit = [&] {
    if (!is_blocked_by_pinned(*request)) return false;
    const auto own = pinned_by_owner_.find(std::this_thread::get_id());
    return (own != pinned_by_owner_.end() && own->second + size > limit) ||
           Clock::now() - std::max(start, last_unpin_time_) > kMaxWaitForPinned;
  };
  const auto granted = [&] {
    if (try_grant(*request)) return true;
    if (!can_never_fit()) return false;
    fail(ErrorKind::memory,
         "open streams and loaders hold {} of the memory limit of {}, and this call needs {}. "
         "Close one, give it a limit of its own, or raise the limit to at least {} MiB.",
         format_size(pinned_), format_size(limit), format_size(size),
         ceil_div<std::uint64_t>(pinned_ + size, kMiB));
  };
  try {
    wait_until(lock, changed_, granted,
               {.poll = [&] { call.check(); }, .interval = kBudgetPollInterval});
  } catch (...) {
    leave_queue();
    throw;
  }
  leave_queue();
}

std::uint64_t Budget::pinned() {
  if (backing_ != nullptr) return shared_budget().pinned();
  const std::scoped_lock lock(mutex_);
  return pinned_;
}

void Budget::adjust_pinned(std::int64_t change, std::thread::id owner) {
  const std::scoped_lock lock(mutex_);
  pinned_ += static_cast<std::uint64_t>(change);
  std::uint64_t& own = pinned_by_owner_[owner];
  own += static_cast<std::uint64_t>(change);
  if (own == 0) pinned_by_owner_.erase(owner);
  if (change < 0) last_unpin_time_ = Clock::now();
  changed_.notify_all();
}

bool Budget::try_take(std::uint64_t size, std::uint64_t limit) {
  const std::scoped_lock lock(mutex_);
  if (taken_ + size > limit) return false;
  if (backing_ != nullptr && !backing_->try_reserve_for_jobs(taken_ + size)) return false;
  taken_ += size;
  return true;
}

void Budget::give_back(std::uint64_t size) {
  const std::scoped_lock lock(mutex_);
  taken_ -= size;
  if (backing_ != nullptr) backing_->shrink_jobs_to(taken_);
  changed_.notify_all();
}

Budget& shared_budget() { return per_process<Budget>(); }

MemoryReservation::MemoryReservation(Budget& budget, std::uint64_t limit, std::uint64_t size,
                                     Call& call)
    : budget_(budget), limit_(limit), share_(size) {
  budget.take(size, limit, call);
  signal_memory_pressure(budget, limit);
}

MemoryReservation::~MemoryReservation() {
  if (pinned_ > 0) budget_.adjust_pinned(-static_cast<std::int64_t>(pinned_), owner_);
  budget_.give_back(share_);
}

void MemoryReservation::make_pinned() {
  const std::scoped_lock lock(mutex_);
  make_share_pinned();
}

void MemoryReservation::make_share_pinned() {
  budget_.adjust_pinned(static_cast<std::int64_t>(share_ - pinned_), owner_);
  pinned_ = share_;
}

void MemoryReservation::charge(std::uint64_t size) {
  const std::scoped_lock lock(mutex_);
  if (held_ + size > share_) {
    if (!budget_.try_take(held_ + size - share_, limit_)) {
      fail(ErrorKind::memory,
           "needs {} more memory than its metadata suggests. If it is valid, raise the limit.",
           format_size(held_ + size - share_));
    }
    share_ = held_ + size;
    if (pinned_ > 0) make_share_pinned();
    signal_memory_pressure(budget_, limit_);
  }
  held_ += size;
  peak_ = std::max(peak_, held_);
}

void MemoryReservation::refund(std::uint64_t size) {
  const std::scoped_lock lock(mutex_);
  held_ -= size;
}

std::uint64_t MemoryReservation::held() {
  const std::scoped_lock lock(mutex_);
  return held_;
}

std::uint64_t MemoryReservation::peak() {
  const std::scoped_lock lock(mutex_);
  return peak_;
}

}  // namespace headrace
