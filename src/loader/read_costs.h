#pragma once

#include <cstdint>
#include <vector>

#include "loader/field_layout.h"
#include "plan/memory_allocator.h"

namespace headrace::loading {

// What reading one field takes, in bytes: of each thing, the most for any of its arrays.
struct ReadCosts {
  double fixed = 0;
  MemoryCost worker;
  MemoryCost request;                 // Without the buffer that is fetched into,
  std::size_t sample_fetch_size = 0;  // which has this size for one sample,
  std::size_t group_fetch_size = 0;   // and this for a chunk group.
  double requests_per_sample = 1;
  double string_size = 0;  // For each string.

  double object = 0;         // One that is kept open.
  std::int64_t objects = 0;  // How many there are that could be kept, or zero if none should be.
  std::vector<std::int64_t> first_objects;  // Numbers those of all arrays apart.

  bool remote = false;       // Some array is.
  bool opens_files = false;  // Some array is not.
  bool decodes = false;      // Reading a sample alone may cost more than its own bytes.
};

ReadCosts read_costs_of(const FieldLayout& layout, const ChunkGroups& chunk_groups, Call& call);

// How a box of this shape is read.
ReadPlan read_plan_of(const Region& region, const Dims& span);

}  // namespace headrace::loading
