#pragma once

#include <cstdint>
#include <mutex>

#include "base/function_ref.h"
#include "runtime/budget.h"

namespace headrace {

// The part of the shared budget that one call holds, for a call that learns step by step how much
// it needs. A copy, for example, first needs memory for what it finds in the source, and then for
// its jobs. Thread-safe.
//
// Invariants:
// - It never waits while it holds memory, since two calls that did so could deadlock. It grows only
//   by what is free. If that is too little, it throws, and run() releases everything, waits for the
//   larger amount and restarts the call.
// - A restart can happen only up to and including admit(). So a call must leave no change before
//   admit() has returned.
// - From then on, it keeps enough for the call's largest job, so one job can always run. Further
//   jobs run concurrently only as far as the shared budget has memory free.
class CallReservation {
 public:
  // Runs `attempt`, and again after each restart. Meanwhile Call::call_reservation() is set, unless
  // the call has a budget of its own.
  static void run(Call& call, FunctionRef<void()> attempt);

  CallReservation(const CallReservation&) = delete;
  CallReservation& operator=(const CallReservation&) = delete;
  ~CallReservation();

  // The budget that the call's jobs take from.
  Budget& budget() { return jobs_; }
  // Records that the call holds `size` more bytes outside its jobs. It may restart the call.
  void hold_more(std::uint64_t size);
  // The same, but `size` is the new total.
  void hold(std::uint64_t size);
  // Ends the planning: the call holds `held` outside its jobs, and its largest job takes
  // `for_jobs`.
  void admit(std::uint64_t held, std::uint64_t for_jobs);

 private:
  friend class Budget;

  CallReservation(std::uint64_t size, Call& call);

  // Called by budget(). `in_jobs` is the new total that the call's jobs hold.
  std::uint64_t available();
  bool try_reserve_for_jobs(std::uint64_t in_jobs);
  void shrink_jobs_to(std::uint64_t in_jobs);

  // These need mutex_.
  bool try_grow(std::uint64_t size);
  void require(std::uint64_t size);
  void trim();

  Call& call_;
  const std::uint64_t limit_;
  const Call::MemoryHeldScope holding_;
  Budget jobs_{*this};

  std::mutex mutex_;        // Guards all below.
  std::uint64_t share_;     // What is taken from the shared budget.
  std::uint64_t floor_;     // The part of that which is kept while no job needs it.
  std::uint64_t held_ = 0;  // Outside the jobs.
  std::uint64_t in_jobs_ = 0;
  bool admitted_ = false;
};

}  // namespace headrace
