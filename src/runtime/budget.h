#pragma once

#include <condition_variable>
#include <cstdint>
#include <list>
#include <map>
#include <mutex>
#include <thread>

#include "runtime/call.h"

namespace headrace {

// Memory that jobs share. The limit is passed in, because configure() may change it at any time.
//
// Nothing waits here while it holds memory that others wait for: a job takes its share in one step,
// and a call of many jobs goes through a CallReservation. What streams and loaders hold between
// calls is "pinned". It may never come back, so a request that fits only without it keeps no one
// else waiting, and is refused after a while.
class Budget {
 public:
  Budget() = default;
  // For the jobs of one call. What they take comes out of `backing`.
  explicit Budget(CallReservation& backing) : backing_(&backing) {}

  // What take() would grant at once.
  std::uint64_t available(std::uint64_t limit);
  std::uint64_t pinned();
  // `owner` is the thread that opened the stream or the loader.
  void note_pinned(std::int64_t change, std::thread::id owner);
  // Waits its turn, first come first served. More than the limit is granted once nothing else is
  // held. Throws ErrorKind::memory if pinned memory is in the way for good.
  void take(std::uint64_t size, std::uint64_t limit, Call& call);
  bool try_take(std::uint64_t size, std::uint64_t limit);
  void give_back(std::uint64_t size);

 private:
  struct Request {
    std::uint64_t size;
    std::uint64_t limit;
    // False for a limit that nobody set, which is passed where there is no other way.
    bool hard;
  };

  // These need mutex_.
  bool pinned_is_in_the_way(const Request& request) const;
  // The first that is waiting for memory which will come back. Null if there is none.
  const Request* first_in_line() const;
  bool grant(const Request& request);

  CallReservation* const backing_ = nullptr;
  std::mutex mutex_;  // Guards all below.
  std::condition_variable changed_;
  std::uint64_t taken_ = 0;
  std::uint64_t pinned_ = 0;
  std::map<std::thread::id, std::uint64_t> pinned_by_owner_;
  Clock::time_point pinned_returned_ = {};
  std::list<Request> waiting_;
};

// For the calls that have no limit of their own.
Budget& shared_budget();

// One job's share of a budget, taken in one step so that its workers never wait for memory.
// All that the job holds is charged here. Thread-safe.
class MemoryReservation {
 public:
  MemoryReservation(Budget& budget, std::uint64_t limit, std::uint64_t size, Call& call);
  MemoryReservation(const MemoryReservation&) = delete;
  MemoryReservation& operator=(const MemoryReservation&) = delete;
  ~MemoryReservation();

  // Past its share, as for a chunk that is not as its metadata suggests, it takes what the budget
  // has left. Failing that, it throws ErrorKind::memory.
  void charge(std::uint64_t size);
  void refund(std::uint64_t size);

  std::uint64_t held();
  std::uint64_t peak();
  // For a holder that lives on between calls, such as a stream: others plan around its share, and
  // do not wait for it.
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
