#pragma once

#include <cstdint>

#include "engine/array_region.h"
#include "kernel/halve.h"
#include "plan/occupancy.h"

namespace headrace {

class BandSink;
class Committer;
class Journal;

// Whether what a job writes to `region` stays in the page cache after it is synced. That holds for
// a small write through an Array, which has no journal: a program often reads it back, or merges
// its next write into the same objects.
inline bool stays_cached(const ArrayRegion& region, const Journal* journal) {
  // Above this, reading the values from the disk again costs little beside having written them.
  constexpr std::uint64_t kMaxCachedWrite = 32 * kMiB;
  return journal == nullptr && static_cast<std::uint64_t>(region.all().volume()) <=
                                   kMaxCachedWrite / region.metadata->type.size;
}

// Where a job writes, and how its objects are committed.
struct WriteTarget {
  // Whether it changes part of an existing object, so that require_safe_merges() applies.
  bool needs_safe_merges() const { return !fresh && region.cuts_objects(); }
  // Whether a chunk or an object, of this size, keeps old values beside `part` of it.
  bool keeps_old_values(const Box& part, const Dims& size) const {
    if (fresh || part.shape() == size) return false;
    return !region.metadata->clears_beyond_edge ||
           !region.covers(part, region.window.cells(part, size).lo, size);
  }

  const ArrayRegion& region;
  // The array is new and no one else writes to it, so nothing is merged or erased.
  bool fresh = false;
  // Which objects an existing array has.
  Occupancy occupancy = {};
  Journal* journal = nullptr;
  // If set, it takes the chunks in place of the store. `region` is then the sink's, and fresh.
  BandSink* sink = nullptr;
  // The committer that many fresh arrays in a store share, if any. The caller must finish it.
  Committer* committer = nullptr;
  // The journal's number for this region's first object.
  std::int64_t first_ordinal = 0;
  // No other job uses the journal meanwhile, so this one may merge its gaps.
  bool runs_alone = true;

  // The next level of a pyramid, which is made from the same tiles. It has the job's axes.
  const WriteTarget* coarser = nullptr;
  Halving halving = {};
  // This level is complete already and is also the job's source, so only `coarser` is written.
  bool written = false;
};

// The source's fill value, and whether its metadata states that value.
struct SourceFillValue {
  const Fill& fill;
  bool stated = true;
};

}  // namespace headrace
