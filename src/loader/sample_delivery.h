#pragma once

#include <vector>

#include "loader/batch_memory.h"
#include "loader/field_queue.h"

namespace headrace::loading {

// Moves some samples of one field from their slots into their batches. On the way it gathers a
// sample from its cells, pads it and converts it, as far as each is needed.
struct SampleDelivery {
  struct BatchDestination {
    BatchMemory* memory;
    std::byte* start;
  };

  // `gathered` has PrefetchPlan::gather_size bytes.
  void run(std::byte* gathered) const;

  const StoreCatalog* catalog;
  std::size_t field;
  bool as_stored;
  std::vector<StagedSample> samples;
  std::vector<BatchDestination> destinations = {};  // One for each sample.
};

}  // namespace headrace::loading
