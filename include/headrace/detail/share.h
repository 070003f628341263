#pragma once

#include <cstdint>
#include <optional>

namespace headrace {

// What falls to a process that is one of several workers on a machine.
struct WorkerShare {
  int workers = 1;                           // They divide what is not given below.
  std::optional<std::uint64_t> memory = {};  // All that the process may hold.
  std::optional<int> threads = {};
};

// Makes the default memory and thread count follow it, unless the user has set them.
void keep_to_share(const WorkerShare& share);

}  // namespace headrace
