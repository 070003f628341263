#pragma once

#include <atomic>
#include <cstdint>
#include <string>

#include "headrace/group.h"
#include "runtime/parallel_for.h"
#include "store/store.h"

namespace headrace {

// Accounts for the memory of a tree listing, and keeps it within the call's limit. Thread-safe.
class ListingMemory {
 public:
  ListingMemory(const Store& group, Call& call);

  // How many folders may be read concurrently.
  std::size_t width() const { return threads_.width(); }
  std::uint64_t held() const { return held_; }
  // These throw ErrorKind::memory.
  void charge(const ArrayOrGroup& node);
  void charge(std::uint64_t size);

 private:
  const std::string name_;
  const Call& call_;
  const std::uint64_t free_;  // The part of the limit that was free when the listing began.
  const ExtraThreads threads_;
  std::atomic<std::uint64_t> held_ = 0;
};

}  // namespace headrace
