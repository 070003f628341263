#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <mutex>

#include "base/call.h"

namespace headrace {

// Memory that jobs share. The limit is passed in, because configure() may change it at any time.
class Budget {
 public:
  // What take() would grant at once.
  std::uint64_t available(std::uint64_t limit);
  // The part of what is held that no one should wait for.
  std::uint64_t lasting();
  void note_lasting(std::int64_t change);
  // Waits its turn. More than the limit is granted once nothing else is held but that.
  void take(std::uint64_t size, std::uint64_t limit, Call& call);
  bool try_take(std::uint64_t size, std::uint64_t limit);
  void give_back(std::uint64_t size);

 private:
  std::mutex mutex_;  // Guards all below.
  std::condition_variable changed_;
  std::uint64_t taken_ = 0;
  std::uint64_t lasting_ = 0;
  std::deque<const Call*> waiting_;
};

// For the calls that have no limit of their own.
Budget& shared_budget();

// One job's share of a budget, taken in one step so that its workers never wait for memory.
// All that the job holds is charged here. Thread-safe.
class Allowance {
 public:
  Allowance(Budget& budget, std::uint64_t limit, std::uint64_t size, Call& call);
  Allowance(const Allowance&) = delete;
  Allowance& operator=(const Allowance&) = delete;
  ~Allowance();

  // Past its share, as for a chunk that is not as its metadata suggests, it takes what the budget
  // has left. Failing that, it throws ErrorKind::memory.
  void charge(std::uint64_t size);
  void refund(std::uint64_t size);

  std::uint64_t held();
  std::uint64_t peak();
  // For a holder that lives on between calls, such as a stream: others plan around its share, and
  // do not wait for it.
  void make_lasting();

 private:
  Budget& budget_;
  const std::uint64_t limit_;
  std::mutex mutex_;  // Guards all below.
  std::uint64_t share_;
  std::uint64_t lasting_ = 0;
  std::uint64_t held_ = 0;
  std::uint64_t peak_ = 0;
};

}  // namespace headrace
