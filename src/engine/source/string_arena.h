#pragma once

#include <memory_resource>
#include <mutex>
#include <vector>

#include "kernel/values.h"
#include "runtime/buffer.h"

namespace headrace {

// A string in a tile or in the caller's array is a view. This keeps the characters that such views
// point to, since those of a decoded chunk do not last. Thread-safe.
class StringArena {
 public:
  explicit StringArena(MemoryReservation& reservation) : reservation_(&reservation) {}
  // In the caller's memory.
  explicit StringArena(std::pmr::memory_resource& memory) : memory_(&memory) {}

  // Makes each of these views point to a copy.
  void keep(const MutableValues& views, const Dims& shape);
  // Ends all copies that are charged to the reservation.
  void clear();

 private:
  std::byte* take(std::size_t size);

  MemoryReservation* reservation_ = nullptr;
  std::pmr::memory_resource* memory_ = nullptr;
  std::mutex mutex_;  // Guards *memory_ and all below.
  std::vector<Buffer> buffers_;
  MutableBytes unused_;
};

// The mean length of these views.
double mean_length(const Values& views, const Dims& shape);

}  // namespace headrace
