#pragma once

#include <cstdint>
#include <mutex>

#include "base/function_ref.h"
#include "runtime/budget.h"

namespace headrace {

// What a call holds of the shared budget when it learns only step by step how much it needs, as a
// copy does: first for what it finds in the source, then for its jobs. Thread-safe.
//
// Two calls that each held some memory and waited for more could wait for each other. So a
// reservation grows only by what is free at once. If that is too little, the call gives back all
// that it has, waits for the larger amount, and starts again. That can happen only before admit(),
// so a call must change nothing until then. Afterwards its largest job is sure to fit, and others
// run beside that one as memory is free.
class CallReservation {
 public:
  // Runs `attempt`, perhaps several times. Meanwhile Call::call_reservation() is set, unless the
  // call has a budget of its own.
  static void run(Call& call, FunctionRef<void()> attempt);

  CallReservation(const CallReservation&) = delete;
  CallReservation& operator=(const CallReservation&) = delete;
  ~CallReservation();

  // For the call's jobs.
  Budget& budget() { return jobs_; }
  // The call holds this much more, beside its jobs.
  void hold_more(std::uint64_t size);
  // It holds this much in all.
  void hold(std::uint64_t size);
  // All is planned: it holds `held`, and its largest job takes `for_jobs`.
  void admit(std::uint64_t held, std::uint64_t for_jobs);

 private:
  friend class Budget;

  CallReservation(std::uint64_t size, Call& call);

  // For budget(), which gives what its jobs hold together.
  std::uint64_t available();
  bool try_cover(std::uint64_t in_jobs);
  void release_beyond(std::uint64_t in_jobs);

  // These need mutex_.
  bool try_grow(std::uint64_t size);
  void require(std::uint64_t size);
  void trim();

  Call& call_;
  const std::uint64_t limit_;
  const Call::Holding holding_;
  Budget jobs_{*this};

  std::mutex mutex_;     // Guards all below.
  std::uint64_t share_;  // What is taken from the shared budget.
  std::uint64_t floor_;  // The part of that which is kept while no job needs it.
  std::uint64_t held_ = 0;
  std::uint64_t in_jobs_ = 0;
  bool admitted_ = false;
};

}  // namespace headrace
