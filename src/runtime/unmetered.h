#pragma once

#include <cstdint>

#include "base/per_process.h"
#include "runtime/budget.h"

namespace headrace {

// A reservation that no limit applies to. It is for code that needs a Buffer or a Workspace, and
// whose memory is accounted for in another way.
inline MemoryReservation& unmetered_reservation() {
  struct Unmetered {
    Call call;
    Budget budget;
    MemoryReservation reservation{budget, INT64_MAX, 0, call};
  };
  return per_process<Unmetered>().reservation;
}

}  // namespace headrace
