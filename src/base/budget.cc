#include "base/budget.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "base/lodger.h"
#include "base/per_process.h"
#include "base/timing.h"
#include "headrace/text.h"

namespace headrace {

std::uint64_t Budget::available(std::uint64_t limit) {
  const std::scoped_lock lock(mutex_);
  return waiting_.empty() ? limit - std::min(taken_, limit) : 0;
}

void Budget::take(std::uint64_t size, std::uint64_t limit, Call& call) {
  const Timed timed(call, Work::memory);
  std::unique_lock lock(mutex_);
  waiting_.push_back(&call);
  const auto granted = [&] {
    return waiting_.front() == &call && (taken_ <= lasting_ || taken_ + size <= limit);
  };
  const auto leave_queue = [&] {
    std::erase(waiting_, &call);
    changed_.notify_all();
  };
  while (!changed_.wait_for(lock, std::chrono::milliseconds(50), granted)) {
    lock.unlock();
    try {
      call.check();
    } catch (...) {
      lock.lock();
      leave_queue();
      throw;
    }
    lock.lock();
  }
  taken_ += size;
  leave_queue();
}

std::uint64_t Budget::lasting() {
  const std::scoped_lock lock(mutex_);
  return lasting_;
}

void Budget::note_lasting(std::int64_t change) {
  const std::scoped_lock lock(mutex_);
  lasting_ += static_cast<std::uint64_t>(change);
  changed_.notify_all();
}

bool Budget::try_take(std::uint64_t size, std::uint64_t limit) {
  const std::scoped_lock lock(mutex_);
  if (taken_ + size > limit) return false;
  taken_ += size;
  return true;
}

void Budget::give_back(std::uint64_t size) {
  const std::scoped_lock lock(mutex_);
  taken_ -= size;
  changed_.notify_all();
}

Budget& shared_budget() { return per_process<Budget>(); }

Allowance::Allowance(Budget& budget, std::uint64_t limit, std::uint64_t size, Call& call)
    : budget_(budget), limit_(limit), share_(size) {
  budget.take(size, limit, call);
  evict_lodger(budget, limit);
}

Allowance::~Allowance() {
  if (lasting_ > 0) budget_.note_lasting(-static_cast<std::int64_t>(lasting_));
  budget_.give_back(share_);
}

void Allowance::make_lasting() {
  const std::scoped_lock lock(mutex_);
  budget_.note_lasting(static_cast<std::int64_t>(share_ - std::exchange(lasting_, share_)));
}

void Allowance::charge(std::uint64_t size) {
  const std::scoped_lock lock(mutex_);
  if (held_ + size > share_) {
    if (!budget_.try_take(held_ + size - share_, limit_)) {
      fail(ErrorKind::memory,
           "needs {} more memory than its metadata suggests. If it is sound, raise the limit.",
           format_size(held_ + size - share_));
    }
    share_ = held_ + size;
    if (lasting_ > 0)
      budget_.note_lasting(static_cast<std::int64_t>(share_ - std::exchange(lasting_, share_)));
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
