#pragma once

#include <cstdint>

#include "base/per_process.h"
#include "runtime/budget.h"

namespace headrace {

// An allowance that no limit applies to. It is for code that needs a Buffer or a Workspace, and
// whose memory is accounted for in another way.
inline Allowance& unmetered_allowance() {
  struct Unmetered {
    Call call;
    Budget budget;
    Allowance allowance{budget, INT64_MAX, 0, call};
  };
  return per_process<Unmetered>().allowance;
}

}  // namespace headrace
