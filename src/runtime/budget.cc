#include "runtime/budget.h"

#include <algorithm>
#include <utility>
#include <vector>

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
constexpr std::size_t kMaxHoldersInMessage = 3;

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
    const std::uint64_t own = kept_by_this_thread(limit);
    return (own > 0 && own + size > limit) ||
           Clock::now() - std::max(start, last_unpin_time_) > kMaxWaitForPinned;
  };
  const auto granted = [&] {
    if (try_grant(*request)) return true;
    if (can_never_fit()) refuse_beside_holders(*request);
    return false;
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

std::uint64_t Budget::pinned_minimum() {
  if (backing_ != nullptr) return shared_budget().pinned_minimum();
  const std::scoped_lock lock(mutex_);
  return sum_of_minimums();
}

std::uint64_t Budget::sum_of_minimums() const {
  std::uint64_t sum = 0;
  for (const HolderState& holder : holders_) sum += holder.minimum;
  return sum;
}

std::uint64_t Budget::spare_for_each(std::uint64_t limit) const {
  return (limit - std::min(limit, sum_of_minimums())) / (holders_.size() + 1);
}

std::uint64_t Budget::fair_spare(std::uint64_t limit) {
  // A call that has a limit of its own shares it with nobody.
  if (this != &shared_budget()) return limit;
  const std::scoped_lock lock(mutex_);
  return spare_for_each(limit);
}

std::uint64_t Budget::kept_by_this_thread(std::uint64_t limit) const {
  const std::uint64_t spare = spare_for_each(limit);
  std::uint64_t sum = 0;
  for (const HolderState& holder : holders_) {
    if (holder.opener == std::this_thread::get_id())
      sum += std::min(holder.pinned, holder.minimum + spare);
  }
  return sum;
}

void Budget::refuse_beside_holders(const Request& request) const {
  std::vector<HolderState> largest(holders_.begin(), holders_.end());
  std::erase_if(largest, [](const HolderState& holder) { return holder.pinned == 0; });
  std::ranges::stable_sort(largest, std::greater(), &HolderState::pinned);
  std::string who;
  std::uint64_t rest = pinned_;
  for (std::size_t at = 0; at < std::min(largest.size(), kMaxHoldersInMessage); ++at) {
    who += fmt::format("{}{} holds {}", at == 0 ? "" : ", ", largest[at].name,
                       format_size(largest[at].pinned));
    rest -= largest[at].pinned;
  }
  if (rest > 0) {
    who += fmt::format(", and {} is held by {} more", format_size(rest),
                       largest.size() - kMaxHoldersInMessage);
  }
  fail(ErrorKind::memory,
       "open streams and loaders hold {} of the memory limit of {}, and this call needs {}: {}. "
       "Close one, give it a limit of its own, or raise the limit to at least {} MiB.",
       format_size(pinned_), format_size(request.limit), format_size(request.size), who,
       ceil_div<std::uint64_t>(pinned_ + request.size, kMiB));
}

Budget::Holder Budget::add_holder(std::string name, std::uint64_t minimum) {
  std::unique_lock lock(mutex_);
  const auto holder =
      holders_.insert(holders_.end(), {std::move(name), std::this_thread::get_id(), minimum});
  lock.unlock();
  const std::scoped_lock listeners_lock(listeners_mutex_);
  for (const auto& listener : listeners_) listener();
  return holder;
}

void Budget::update_holder(Holder holder, std::uint64_t minimum, std::uint64_t pinned) {
  const std::scoped_lock lock(mutex_);
  if (pinned < holder->pinned) last_unpin_time_ = Clock::now();
  pinned_ = pinned_ - holder->pinned + pinned;
  holder->minimum = minimum;
  holder->pinned = pinned;
  changed_.notify_all();
}

void Budget::remove_holder(Holder holder) {
  update_holder(holder, 0, 0);
  const std::scoped_lock lock(mutex_);
  holders_.erase(holder);
}

Budget::HolderListener::HolderListener(Budget& budget, std::function<void()> callback)
    : budget_(budget) {
  const std::scoped_lock lock(budget.listeners_mutex_);
  callback_ = budget.listeners_.insert(budget.listeners_.end(), std::move(callback));
}

Budget::HolderListener::~HolderListener() {
  const std::scoped_lock lock(budget_.listeners_mutex_);
  budget_.listeners_.erase(callback_);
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
                                     Call& call, std::string holder_name)
    : budget_(budget), limit_(limit), share_(size) {
  if (!holder_name.empty()) holder_ = budget.add_holder(std::move(holder_name), size);
  try {
    budget.take(size, limit, call);
  } catch (...) {
    if (holder_) budget.remove_holder(*holder_);
    throw;
  }
  update_holder();
  signal_memory_pressure(budget, limit);
}

MemoryReservation::~MemoryReservation() {
  if (holder_) budget_.remove_holder(*holder_);
  budget_.give_back(share_);
}

void MemoryReservation::update_holder() {
  if (holder_) budget_.update_holder(*holder_, share_ - spare_, share_);
}

std::uint64_t MemoryReservation::fair_spare() { return budget_.fair_spare(limit_); }

std::uint64_t MemoryReservation::resize_spare(std::uint64_t size) {
  const std::scoped_lock lock(mutex_);
  if (size < spare_) {
    // What is held beyond the plan stays, and becomes part of the minimum.
    const std::uint64_t freed = std::min(spare_ - size, share_ - held_);
    share_ -= freed;
    spare_ = size;
    update_holder();
    budget_.give_back(freed);
  } else if (size > spare_) {
    const std::uint64_t more = std::min(size - spare_, budget_.available(limit_));
    if (more == 0 || !budget_.try_take(more, limit_)) return spare_;
    share_ += more;
    spare_ += more;
    update_holder();
    signal_memory_pressure(budget_, limit_);
  }
  return spare_;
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
    update_holder();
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
