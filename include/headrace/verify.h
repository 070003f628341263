#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "headrace/location.h"
#include "headrace/run.h"
#include "headrace/stats.h"
#include "headrace/views.h"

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

struct VerifyOptions {
  // Leaves out the checks of attributes, of side files, and of what the metadata lists.
  bool values_only = false;
};

// Checks that every stored chunk decodes, that no copy is unfinished, and that a group has all that
// its metadata lists. With `other`, it checks both, and compares them. All values must be equal bit
// for bit, except that any NaN equals any NaN. Attributes and side files must be equal apart from
// what a conversion changes. An array is compared with the full resolution of an OME-Zarr image.
// `on_fault` is called once for each bad object, on the calling thread.
Verdict verify(const NodeOrLocation& node, const std::optional<NodeOrLocation>& other = {},
               const std::function<void(const Fault&)>& on_fault = {}, const RunOptions& run = {},
               const VerifyOptions& options = {});

}  // namespace headrace
