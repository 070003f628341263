// How a loader spends its memory. None of this bears on the order or on the values.
#pragma once

#include <cstdint>
#include <vector>

#include "loader/sample_order.h"
#include "runtime/call_limits.h"

namespace headrace::loading {

// For one field.
struct FieldPlan {
  // A slot holds one sample as it is stored, from its decoding until its batch takes it.
  std::int64_t slots = 1;
  std::size_t slot_size = 0;
  // Of the slots, those that may hold samples which were read before their turn.
  std::int64_t early_slots = 0;
  // How far ahead the order is searched for samples of the same chunk group.
  std::int64_t lookahead = 0;
  // Whether there is room for all of those, so that a chunk group should wait for it.
  bool fits_whole_groups = false;
  std::size_t open_objects = 1;  // Kept open.
  std::size_t fetch_size = 0;
};

struct PrefetchPlan {
  int workers = 1;
  int requests = 0;
  bool few_requests = false;  // For want of memory.
  int batches_ahead = 1;      // Batches that are being filled, are waiting, or lie idle.
  std::vector<FieldPlan> fields;
  std::uint64_t memory = 0;
  std::uint64_t overhead = 0;  // The part of `memory` that is not in Buffers or codec contexts.
};

// `sizes` are the bytes of a sample of each field in a batch, or empty if batches take no memory.
// Throws ErrorKind::memory, naming the smallest limit that works. Warnings go to `caller`.
PrefetchPlan plan_prefetch(const StoreCatalog& catalog, const SampleOrder& order,
                           const std::vector<std::size_t>& sizes, CallLimits& limits,
                           const Call& caller);

}  // namespace headrace::loading
