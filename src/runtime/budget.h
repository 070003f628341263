// The memory limit at run time: a Budget is what jobs share, and a MemoryReservation is one job's
// part of it. plan/ decides how much a job asks for.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <list>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "runtime/call.h"

namespace headrace {

// Counts the memory that jobs have taken, and makes a job wait until its share is free. The limit
// is passed to each method, because configure() may change it at any time. Thread-safe.
//
// Invariants:
// - Nothing waits here while it holds memory that others wait for, so there is no deadlock. A job
//   takes its whole share in one take(). A call of many jobs goes through a CallReservation.
// - take() serves requests in order of arrival, so small ones cannot starve a large one. try_take()
//   never waits, and ignores that order.
// - A request is granted even beyond the limit once nothing but pinned memory is taken. It is the
//   planner, not the budget, that refuses a job that is too large.
// - Memory that a stream or a loader holds between calls is *pinned*, and may never come back.
//   Under a limit that the user set, a request that does not fit beside it lets later requests
//   pass, and fails after a timeout.
// - Such a *holder* has a minimum, and may have spare memory too. What the limit leaves beyond all
//   minimums is divided equally: one part for each holder, and one for all other calls. A new
//   holder makes the others give back the spare memory beyond their part.
class Budget {
 public:
  struct HolderState {
    std::string name;        // For messages, such as "the stream /data/cam.zarr".
    std::thread::id opener;  // The thread that opened it.
    std::uint64_t minimum = 0;
    std::uint64_t pinned = 0;  // With its spare memory. Zero until its minimum is granted.
  };
  using Holder = std::list<HolderState>::iterator;

  // While it lives, `callback` runs whenever a holder is added, on the thread that adds it.
  class HolderListener {
   public:
    HolderListener(Budget& budget, std::function<void()> callback);
    HolderListener(const HolderListener&) = delete;
    HolderListener& operator=(const HolderListener&) = delete;
    ~HolderListener();

   private:
    Budget& budget_;
    std::list<std::function<void()>>::iterator callback_;
  };

  Budget() = default;
  // A budget for the jobs of one call. What they take comes out of `backing`, which must outlive
  // it.
  explicit Budget(CallReservation& backing) : backing_(&backing) {}

  // What take() would grant without waiting.
  std::uint64_t available(std::uint64_t limit);
  std::uint64_t pinned();
  // The pinned memory without what is spare.
  std::uint64_t pinned_minimum();
  // Call it before taking the holder's minimum.
  Holder add_holder(std::string name, std::uint64_t minimum);
  void update_holder(Holder holder, std::uint64_t minimum, std::uint64_t pinned);
  void remove_holder(Holder holder);
  // The most spare memory that a holder should have.
  std::uint64_t fair_spare(std::uint64_t limit);
  // Waits until `size` bytes are granted. Throws ErrorKind::memory if pinned memory blocks the
  // request for too long, or at once if this thread's own pinned memory does.
  void take(std::uint64_t size, std::uint64_t limit, Call& call);
  // Takes `size` bytes if they are free now.
  bool try_take(std::uint64_t size, std::uint64_t limit);
  void give_back(std::uint64_t size);

 private:
  struct Request {
    std::uint64_t size;
    std::uint64_t limit;
    // Whether the user set the limit. A default limit is exceeded where there is no other way.
    bool hard;
  };

  // These need mutex_.
  bool is_blocked_by_pinned(const Request& request) const;
  // The oldest waiting request that pinned memory does not block. Null if there is none.
  const Request* next_request() const;
  bool try_grant(const Request& request);
  std::uint64_t sum_of_minimums() const;
  std::uint64_t spare_for_each(std::uint64_t limit) const;
  // What the holders that this thread has opened will keep, however long it waits.
  std::uint64_t kept_by_this_thread(std::uint64_t limit) const;
  [[noreturn]] void refuse_beside_holders(const Request& request) const;

  CallReservation* const backing_ = nullptr;
  std::mutex listeners_mutex_;  // Guards listeners_. They may take mutex_.
  std::list<std::function<void()>> listeners_;
  std::mutex mutex_;  // Guards all below.
  std::condition_variable changed_;
  std::uint64_t taken_ = 0;
  std::uint64_t pinned_ = 0;
  std::list<HolderState> holders_;
  Clock::time_point last_unpin_time_ = {};
  std::list<Request> waiting_;
};

// The process's budget, for all calls that have no limit of their own.
Budget& shared_budget();

// One job's share of a budget. Everything that the job holds is charged to it. Thread-safe.
//
// Invariants:
// - Only the constructor waits. It takes the whole share, so the job's workers never wait for
//   memory.
// - held() never exceeds the share. The share may grow, but only by memory that is free. Only its
//   spare part can shrink, and the rest returns to the budget on destruction.
// - It must outlive every Buffer that is charged to it.
class MemoryReservation {
 public:
  // A `holder_name` makes it pinned, for a holder that lives on between calls. Other calls then
  // plan with the rest of the limit, and do not count on this share coming back.
  MemoryReservation(Budget& budget, std::uint64_t limit, std::uint64_t size, Call& call,
                    std::string holder_name = {});
  MemoryReservation(const MemoryReservation&) = delete;
  MemoryReservation& operator=(const MemoryReservation&) = delete;
  ~MemoryReservation();

  // Counts `size` more bytes as held. If that exceeds the share, as for a chunk that is larger than
  // its metadata suggests, the share grows. Throws ErrorKind::memory if the budget lacks that much.
  void charge(std::uint64_t size);
  void refund(std::uint64_t size);

  std::uint64_t held();
  std::uint64_t peak();
  Budget& budget() const { return budget_; }

  // These two are for SpareMemory, and need a pinned reservation.
  std::uint64_t fair_spare();
  // Brings the spare part of the share as near to `size` as the budget allows, and returns it.
  std::uint64_t resize_spare(std::uint64_t size);

 private:
  void update_holder();  // Needs mutex_.

  Budget& budget_;
  const std::uint64_t limit_;
  std::optional<Budget::Holder> holder_;
  std::mutex mutex_;  // Guards all below.
  std::uint64_t share_;
  std::uint64_t spare_ = 0;  // A part of share_.
  std::uint64_t held_ = 0;
  std::uint64_t peak_ = 0;
};

}  // namespace headrace
