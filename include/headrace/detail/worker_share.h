#pragma once

#include <cstdint>
#include <optional>

namespace headrace {

// The share of a machine that belongs to one of several worker processes.
struct WorkerShare {
  int workers = 1;                           // They divide equally whatever is not given below.
  std::optional<std::uint64_t> memory = {};  // All that the process may hold.
  std::optional<int> threads = {};
};

// Sets the default memory limit and thread count from the share, unless the user has set them.
void set_worker_share(const WorkerShare& share);

}  // namespace headrace
