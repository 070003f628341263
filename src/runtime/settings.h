#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "headrace/run.h"

namespace headrace {

// The process defaults, with nothing left unset.
struct Settings {
  std::uint64_t memory = 0;
  bool memory_was_set = false;  // A limit that nobody set may grow to a job's minimum.
  int threads = 1;
  bool sync = true;
  std::optional<std::string> scratch;
};

Settings settings();

// The process's resident size before it did any work.
std::uint64_t initial_resident_memory();

// Refuses limits that can never work, such as zero threads.
void check_limits(const Limits& limits);

}  // namespace headrace
