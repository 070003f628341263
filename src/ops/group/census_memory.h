#pragma once

#include <atomic>
#include <cstdint>
#include <string>

#include "headrace/group.h"
#include "store/store.h"

namespace headrace {

// Keeps what is learnt about a group within the call's memory limit. Thread-safe.
class CensusMemory {
 public:
  CensusMemory(const Store& group, const Call& call);

  // How many folders to look at side by side.
  std::size_t width() const { return width_; }
  std::uint64_t held() const { return held_; }
  // These throw ErrorKind::memory.
  void charge(const ArrayOrGroup& node);
  void charge(std::uint64_t size);

 private:
  const std::string name_;
  std::uint64_t limit_ = 0;
  std::uint64_t room_ = 0;
  std::size_t width_ = 1;
  std::atomic<std::uint64_t> held_ = 0;
};

}  // namespace headrace
