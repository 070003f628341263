#pragma once

#include <cstdint>
#include <vector>

#include "loader/field_layout.h"
#include "plan/memory_allocator.h"

namespace headrace::loading {

// The memory that reading one field takes, in bytes, and other facts that the plan needs. Each cost
// is the largest among the field's arrays.
struct ReadMemoryCosts {
  double fixed = 0;
  MemoryCost worker;
  MemoryCost request;                 // Without its fetch buffer.
  std::size_t sample_fetch_size = 0;  // The fetch buffer for a single sample.
  std::size_t group_fetch_size = 0;   // The fetch buffer for a whole chunk group.
  std::size_t chunk_fetch_size = 0;   // The fetch buffer for a whole chunk.
  double requests_per_sample = 1;
  double decoded_fraction = 0;  // How much of a chunk is decoded for a single sample in it.
  double string_size = 0;       // The estimated bytes of one string. Zero for other types.

  double object = 0;         // The cost of keeping one object open.
  std::int64_t objects = 0;  // The number of objects, or zero if none is worth keeping open.

  bool remote = false;       // At least one array is remote.
  bool may_change = false;   // At least one remote array is not immutable.
  bool opens_files = false;  // At least one array is not remote.
  bool decodes = false;      // Reading a sample alone may cost more than reading its own bytes.
};

ReadMemoryCosts read_costs_of(const FieldLayout& layout, const ChunkGroups& chunk_groups,
                              bool disk_cache, Call& call);

// Plans the reading of a box of shape `span`.
ReadPlan read_plan_of(const ArrayRegion& region, const Dims& span, bool disk_cache);

}  // namespace headrace::loading
