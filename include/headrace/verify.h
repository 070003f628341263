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
// `other`, it checks both, and that all values are equal: bit for bit, but any NaN equals any NaN.
// For a group that goes for all its arrays; one that is unreadable or on one side only is a fault.
// `on_fault` hears of each bad object once, on the calling thread.
Verdict verify(const Location& location, const std::optional<Location>& other = {},
               const std::function<void(const Fault&)>& on_fault = {}, const RunOptions& run = {});

}  // namespace headrace
