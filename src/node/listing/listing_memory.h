#pragma once

#include <atomic>
#include <cstdint>
#include <string>

#include "headrace/group.h"
#include "runtime/parallel_for.h"
#include "store/store.h"

namespace headrace {

// Keeps what is learnt about a group within the call's memory limit. Thread-safe.
class ListingMemory {
 public:
  ListingMemory(const Store& group, Call& call);

  // How many folders to look at side by side.
  std::size_t width() const { return threads_.width(); }
  std::uint64_t held() const { return held_; }
  // These throw ErrorKind::memory.
  void charge(const ArrayOrGroup& node);
  void charge(std::uint64_t size);

 private:
  const std::string name_;
  const Call& call_;
  const std::uint64_t free_;  // Of the limit, when it began.
  const ExtraThreads threads_;
  std::atomic<std::uint64_t> held_ = 0;
};

}  // namespace headrace
