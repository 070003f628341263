// How an epoch divides its memory among workers, requests, slots and batches.
//
// Invariants:
// - The plan affects only speed. The order and the values of the samples never depend on it.
// - The smallest plan has one worker, one batch, one slot for each field, and one request if a
//   store is remote. That is enough to finish any epoch, though chunks may be decoded many times.
// - Each field has more slots than early slots, which SampleQueue needs in order not to stall.
//   A field that holds cells has slots for all those of any one sample.
//
// Memory beyond the minimum is spent in this order. Most items may take only a share of what is
// left, so that the later ones get some too:
// 1. Slots for cells, if patches share chunks and that decodes less. Then some of the workers.
// 2. Slots for whole chunk groups, if the order keeps their samples close together. Each chunk is
//    then decoded once.
// 3. The batch that the caller holds, the remaining workers, and requests.
// 4. Slots to keep those workers and requests busy, and open objects.
// 5. More batches.
// 6. Lookahead and early slots for the fields that got neither cells nor whole chunk groups.
#pragma once

#include <cstdint>
#include <vector>

#include "loader/sample_order.h"
#include "runtime/call_limits.h"

namespace headrace::loading {

// The resources of one field.
struct FieldPlan {
  // A slot holds one decoded sample or, with `holds_cells`, one cell. See FieldQueue.
  bool holds_cells = false;
  std::int64_t slots = 1;
  std::size_t slot_size = 0;
  // How many of the slots may hold samples that were read early, along with an earlier sample of
  // their chunk group. With cells, how many are read ahead.
  std::int64_t early_slots = 0;
  // How many positions ahead the order is searched for samples of the same chunk group.
  std::int64_t lookahead = 0;
  // How many positions ahead the next use of a chunk is known, for eviction. At least `lookahead`.
  std::int64_t horizon = 0;
  // Whether the early slots suffice for all such samples, so that a read should wait for slots
  // instead of leaving samples out.
  bool fits_whole_groups = false;
  // How many positions ahead of the reads the disk cache's chunks are validated.
  std::int64_t validation_lookahead = 0;
  std::size_t open_objects = 1;  // The capacity of the field's ObjectCache.
  std::size_t fetch_size = 0;    // The size of the buffer of one request.
};

// The resources of one epoch.
struct PrefetchPlan {
  int workers = 1;
  int requests = 0;     // Concurrent fetches. Zero if workers read for themselves.
  int validations = 0;  // Further requests, which only validate the disk cache and need no buffer.
  bool requests_limited_by_memory =
      false;              // Memory allowed fewer than half of the requests wanted.
  int batches_ahead = 1;  // Batches that are being filled, are full, or are idle in the pool.
  std::vector<FieldPlan> fields;
  std::size_t gather_size = 0;  // Each worker's room for a sample that is gathered from cells.
  std::uint64_t memory = 0;
  std::uint64_t overhead = 0;  // The part of `memory` that is not in Buffers or codec contexts.
};

// `sizes` has, for each field, the bytes of one sample in a batch. It is empty if the batches do
// not count against the limit. Throws ErrorKind::memory, naming the smallest limit that works.
// Warnings go to `caller`.
PrefetchPlan plan_prefetch(const StoreCatalog& catalog, const SampleOrder& order,
                           std::int64_t first_batch, const std::vector<std::size_t>& sizes,
                           CallLimits& limits, Call& caller);

}  // namespace headrace::loading
