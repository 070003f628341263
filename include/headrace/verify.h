#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "headrace/location.h"
#include "headrace/run.h"
#include "headrace/stats.h"

namespace headrace {

struct Fault {
  std::string object;  // Its path or URL.
  std::string cause;
};

struct Verdict {
  std::uint64_t faults = 0;
  Stats stats;

  explicit operator bool() const { return faults == 0; }
};

// Checks that every stored chunk decodes and that no copy into the array is unfinished. With
// `other`, it checks both, and also that all values are equal bit for bit, except that any NaN
// equals any NaN. For a group it checks every array, and one that is unreadable or exists on only
// one side is a fault. `on_fault` is called once for each bad object, on the calling thread.
Verdict verify(const Location& location, const std::optional<Location>& other = {},
               const std::function<void(const Fault&)>& on_fault = {}, const RunOptions& run = {});

}  // namespace headrace
