#include "runtime/call_reservation.h"

#include <algorithm>
#include <exception>

#include "base/bytes.h"
#include "runtime/memory_pressure.h"

namespace headrace {
namespace {

// Enough for a thread, a connection and typical metadata, so a call can open its source.
constexpr std::uint64_t kInitialReservation = 2 * kMiB;

// Unwinds to run(). It is not an Error, so that no handler mistakes it for a fault of an object.
struct RestartCall : std::exception {
  explicit RestartCall(std::uint64_t with) : size(with) {}
  std::uint64_t size;
};

}  // namespace

void CallReservation::run(Call& call, FunctionRef<void()> attempt) {
  if (!call.shares_limit()) return attempt();
  for (std::uint64_t size = kInitialReservation;; call.clear_stop()) {
    try {
      const CallReservation call_reservation(size, call);
      return attempt();
    } catch (const RestartCall& again) {
      size = again.size;
    }
  }
}

CallReservation::CallReservation(std::uint64_t size, Call& call)
    : call_(call), limit_(call.memory_limit()), share_(std::min(size, limit_)), floor_(share_) {
  shared_budget().take(share_, limit_, call);
  signal_memory_pressure(shared_budget(), limit_);
  call.call_reservation_ = this;
}

CallReservation::~CallReservation() {
  call_.call_reservation_ = nullptr;
  shared_budget().give_back(share_);
}

bool CallReservation::try_grow(std::uint64_t size) {
  // A call that needs more than the limit is refused by its plan, or else runs alone.
  size = std::min(size, limit_);
  if (size <= share_) return true;
  if (!shared_budget().try_take(size - share_, limit_)) return false;
  share_ = size;
  signal_memory_pressure(shared_budget(), limit_);
  return true;
}

void CallReservation::require(std::uint64_t size) {
  if (!try_grow(size) && !admitted_) {
    // Growing by half bounds the number of restarts while a call is still discovering its needs.
    const std::uint64_t reachable = limit_ - std::min(limit_, shared_budget().pinned());
    throw RestartCall(std::max(size, std::min(size + size / 2, reachable)));
  }
  floor_ = std::max(floor_, std::min(size, share_));
  try_grow(held_ + in_jobs_);
}

void CallReservation::trim() {
  const std::uint64_t needed = std::max(floor_, held_ + in_jobs_);
  if (needed >= share_) return;
  shared_budget().give_back(share_ - needed);
  share_ = needed;
}

void CallReservation::hold_more(std::uint64_t size) {
  const std::scoped_lock lock(mutex_);
  held_ += size;
  require(held_);
}

void CallReservation::hold(std::uint64_t size) {
  const std::scoped_lock lock(mutex_);
  held_ = size;
  require(held_);
}

void CallReservation::admit(std::uint64_t held, std::uint64_t for_jobs) {
  const std::scoped_lock lock(mutex_);
  held_ = held;
  require(held + for_jobs);
  admitted_ = true;
  floor_ = held + for_jobs;
  trim();
}

std::uint64_t CallReservation::available() {
  const std::scoped_lock lock(mutex_);
  const std::uint64_t obtainable = share_ + shared_budget().available(limit_);
  return obtainable - std::min(obtainable, held_ + in_jobs_);
}

bool CallReservation::try_reserve_for_jobs(std::uint64_t in_jobs) {
  const std::scoped_lock lock(mutex_);
  if (!try_grow(held_ + in_jobs)) return false;
  in_jobs_ = in_jobs;
  return true;
}

void CallReservation::shrink_jobs_to(std::uint64_t in_jobs) {
  const std::scoped_lock lock(mutex_);
  in_jobs_ = in_jobs;
  trim();
}

}  // namespace headrace
