// Reads a small sample of a stored array's numbers, for statistics.
#pragma once

#include <span>
#include <vector>

#include "engine/array_region.h"
#include "engine/job_group.h"

namespace headrace {

struct Sample {
  std::vector<double> values;  // Finite, and in no particular order.
  bool from_all_chunks = false;
};

// Returns up to about 16,000 values from a few chunks that are spread over the region, without
// those in `missing`. If they are all equal, as in a sparse array, it adds the least and the
// greatest value of the largest stored chunk. The same stored objects always give the same sample.
//
// The region must have steps of one, and a type of real numbers. It runs as one of `jobs`, on the
// calling thread.
Sample sample_region(const ArrayRegion& region, std::span<const Fill> missing, JobGroup& jobs);

}  // namespace headrace
