#pragma once

#include <memory>
#include <memory_resource>
#include <mutex>
#include <vector>

#include "headrace/view.h"
#include "kernel/values.h"
#include "runtime/buffer.h"

namespace headrace {

// Owns the characters of strings. A string in a tile or in the caller's array is only a view, and
// the decoded chunk that it first points into is soon reused. Thread-safe.
class StringArena {
 public:
  explicit StringArena(MemoryReservation& reservation) : reservation_(&reservation) {}
  // Allocates from the caller's memory resource.
  explicit StringArena(std::pmr::memory_resource& memory) : memory_(&memory) {}

  // Copies the characters of these views into the arena, and points the views to the copies.
  void keep(const MutableValues& views, const Dims& shape);
  // Frees the copies that are charged to the reservation.
  void clear();

 private:
  std::byte* take(std::size_t size);

  MemoryReservation* reservation_ = nullptr;
  std::pmr::memory_resource* memory_ = nullptr;
  std::mutex mutex_;  // Guards *memory_ and all below.
  std::vector<Buffer> buffers_;
  MutableBytes unused_;
};

// The arena for a read into `out`, or null unless its values are strings.
std::unique_ptr<StringArena> string_arena_for(const MutableView& out);

// The planner sets aside this multiple of a measured mean length, since the strings of a given tile
// or chunk may be longer than the mean.
inline constexpr double kStringLengthMargin = 1.5;

// The mean length of these views.
double mean_length(const Values& views, const Dims& shape);

}  // namespace headrace
