// The memory limit at run time: a Budget is what jobs share, and a MemoryReservation is one job's
// part of it. plan/ decides how much a job asks for.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <list>
#include <map>
#include <mutex>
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
class Budget {
 public:
  Budget() = default;
  // A budget for the jobs of one call. What they take comes out of `backing`, which must outlive
  // it.
  explicit Budget(CallReservation& backing) : backing_(&backing) {}

  // What take() would grant without waiting.
  std::uint64_t available(std::uint64_t limit);
  std::uint64_t pinned();
  // Adds `change` to the pinned bytes. `owner` is the thread that opened the stream or the loader.
  void adjust_pinned(std::int64_t change, std::thread::id owner);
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

  CallReservation* const backing_ = nullptr;
  std::mutex mutex_;  // Guards all below.
  std::condition_variable changed_;
  std::uint64_t taken_ = 0;
  std::uint64_t pinned_ = 0;
  std::map<std::thread::id, std::uint64_t> pinned_by_owner_;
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
// - held() never exceeds the share. The share may grow, but only by memory that is free, and it
//   does not shrink: all of it returns to the budget on destruction.
// - It must outlive every Buffer that is charged to it.
class MemoryReservation {
 public:
  MemoryReservation(Budget& budget, std::uint64_t limit, std::uint64_t size, Call& call);
  MemoryReservation(const MemoryReservation&) = delete;
  MemoryReservation& operator=(const MemoryReservation&) = delete;
  ~MemoryReservation();

  // Counts `size` more bytes as held. If that exceeds the share, as for a chunk that is larger than
  // its metadata suggests, the share grows. Throws ErrorKind::memory if the budget lacks that much.
  void charge(std::uint64_t size);
  void refund(std::uint64_t size);

  std::uint64_t held();
  std::uint64_t peak();
  // For a holder that lives on between calls, such as a stream. Other calls then plan with the rest
  // of the limit, and do not count on this share coming back.
  void make_pinned();

 private:
  void make_share_pinned();  // Needs mutex_.

  Budget& budget_;
  const std::uint64_t limit_;
  const std::thread::id owner_ = std::this_thread::get_id();
  std::mutex mutex_;  // Guards all below.
  std::uint64_t share_;
  std::uint64_t pinned_ = 0;
  std::uint64_t held_ = 0;
  std::uint64_t peak_ = 0;
};

}  // namespace headrace
