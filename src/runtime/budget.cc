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

// The thread that could close a stream may itself be waiting for the call that needs its memory.
constexpr auto kLongestWaitForLasting = std::chrono::seconds(10);
// A budget inside a Reservation is not notified when the shared one gains room, so it looks.
constexpr auto kBudgetPollInterval = std::chrono::milliseconds(50);

}  // namespace

std::uint64_t Budget::available(std::uint64_t limit) {
  const std::scoped_lock lock(mutex_);
  if (first_in_line() != nullptr) return 0;
  const std::uint64_t free = limit - std::min(taken_, limit);
  return backing_ != nullptr ? std::min(free, backing_->available()) : free;
}

bool Budget::lasting_is_in_the_way(const Request& request) const {
  return request.hard && lasting_ > 0 && lasting_ + request.size > request.limit;
}

const Budget::Request* Budget::first_in_line() const {
  for (const Request& request : waiting_) {
    if (!lasting_is_in_the_way(request)) return &request;
  }
  return nullptr;
}

bool Budget::grant(const Request& request) {
  if (first_in_line() != &request) return false;
  const bool alone = taken_ <= lasting_;
  bool fits = taken_ + request.size <= request.limit;
  if (backing_ != nullptr && (alone || fits)) {
    fits = (alone || request.size <= backing_->available()) &&
           backing_->try_cover(taken_ + request.size);
  }
  if (alone || fits) taken_ += request.size;
  return alone || fits;
}

void Budget::take(std::uint64_t size, std::uint64_t limit, Call& call) {
  const Timed timed(call, Work::memory);
  const bool hard = settings().memory_was_set;
  const auto start = Clock::now();
  std::unique_lock lock(mutex_);
  const auto request = waiting_.insert(waiting_.end(), {size, limit, hard});
  const auto leave_queue = [&] {
    waiting_.erase(request);
    changed_.notify_all();
  };
  const auto is_hopeless = [&] {
    if (!lasting_is_in_the_way(*request)) return false;
    const auto own = lasting_by_owner_.find(std::this_thread::get_id());
    return (own != lasting_by_owner_.end() && own->second + size > limit) ||
           Clock::now() - std::max(start, lasting_returned_) > kLongestWaitForLasting;
  };
  const auto granted = [&] {
    if (grant(*request)) return true;
    if (!is_hopeless()) return false;
    fail(ErrorKind::memory,
         "open streams and loaders hold {} of the memory limit of {}, and this call needs {}. "
         "Close one, give it a limit of its own, or raise the limit to at least {} MiB.",
         format_size(lasting_), format_size(limit), format_size(size),
         ceil_div<std::uint64_t>(lasting_ + size, kMiB));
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

std::uint64_t Budget::lasting() {
  if (backing_ != nullptr) return shared_budget().lasting();
  const std::scoped_lock lock(mutex_);
  return lasting_;
}

void Budget::note_lasting(std::int64_t change, std::thread::id owner) {
  const std::scoped_lock lock(mutex_);
  lasting_ += static_cast<std::uint64_t>(change);
  std::uint64_t& own = lasting_by_owner_[owner];
  own += static_cast<std::uint64_t>(change);
  if (own == 0) lasting_by_owner_.erase(owner);
  if (change < 0) lasting_returned_ = Clock::now();
  changed_.notify_all();
}

bool Budget::try_take(std::uint64_t size, std::uint64_t limit) {
  const std::scoped_lock lock(mutex_);
  if (taken_ + size > limit) return false;
  if (backing_ != nullptr && !backing_->try_cover(taken_ + size)) return false;
  taken_ += size;
  return true;
}

void Budget::give_back(std::uint64_t size) {
  const std::scoped_lock lock(mutex_);
  taken_ -= size;
  if (backing_ != nullptr) backing_->release_beyond(taken_);
  changed_.notify_all();
}

Budget& shared_budget() { return per_process<Budget>(); }

Allowance::Allowance(Budget& budget, std::uint64_t limit, std::uint64_t size, Call& call)
    : budget_(budget), limit_(limit), share_(size) {
  budget.take(size, limit, call);
  evict_lodger(budget, limit);
}

Allowance::~Allowance() {
  if (lasting_ > 0) budget_.note_lasting(-static_cast<std::int64_t>(lasting_), owner_);
  budget_.give_back(share_);
}

void Allowance::make_lasting() {
  const std::scoped_lock lock(mutex_);
  make_share_lasting();
}

void Allowance::make_share_lasting() {
  budget_.note_lasting(static_cast<std::int64_t>(share_ - lasting_), owner_);
  lasting_ = share_;
}

void Allowance::charge(std::uint64_t size) {
  const std::scoped_lock lock(mutex_);
  if (held_ + size > share_) {
    if (!budget_.try_take(held_ + size - share_, limit_)) {
      fail(ErrorKind::memory,
           "needs {} more memory than its metadata suggests. If it is valid, raise the limit.",
           format_size(held_ + size - share_));
    }
    share_ = held_ + size;
    if (lasting_ > 0) make_share_lasting();
    evict_lodger(budget_, limit_);
  }
  held_ += size;
  peak_ = std::max(peak_, held_);
}

void Allowance::refund(std::uint64_t size) {
  const std::scoped_lock lock(mutex_);
  held_ -= size;
}

std::uint64_t Allowance::held() {
  const std::scoped_lock lock(mutex_);
  return held_;
}

std::uint64_t Allowance::peak() {
  const std::scoped_lock lock(mutex_);
  return peak_;
}

}  // namespace headrace
