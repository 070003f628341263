#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "loader/batch_memory.h"
#include "loader/coalesced_read.h"
#include "loader/revalidation_queue.h"
#include "loader/sample_delivery.h"

namespace headrace::loading {

// What one epoch loads, and in which form.
struct EpochSpec {
  // For each field, the bytes that one sample takes in a batch.
  std::vector<std::size_t> sample_sizes() const;

  std::shared_ptr<const StoreCatalog> catalog;
  SampleOrder order;
  std::int64_t first_batch = 0;
  // For each field, whether to skip its conversion. Empty if all are converted.
  std::vector<bool> as_stored = {};
  // Usually empty. Otherwise it has memory for each field that holds all samples, and the epoch's
  // batches are consecutive slices of that.
  std::vector<std::shared_ptr<BatchMemory>> single_batch = {};
  bool supplied_memory = false;                // As for Loader::start().
  std::unique_ptr<DiskCache> disk_cache = {};  // Null unless remote chunks are cached.
};

// Decides which samples are read and delivered next, and holds the batches that are being filled.
// It runs nothing and locks nothing: the Prefetcher calls it under a lock, and does the work.
//
// Invariants:
// - The *open* batches are consecutive, and at most PrefetchPlan::batches_ahead. They may fill in
//   any order, but the caller takes them in order.
// - A sample may be read before its batch is open. It then waits in its slot, since deliveries go
//   only to open batches.
// - Each ReadStep and SampleDelivery writes to memory that no other one touches, so they may all
//   run concurrently. Each must be passed to finished() afterwards.
// - All steps of one read are handed out before the next read starts. That one is for the field
//   that is furthest behind, among those that can start one.
// - After request_batch(), a batch is open unless the epoch has ended, however many batches the
//   caller keeps. Only a lack of supplied memory prevents that.
class BatchScheduler {
 public:
  // One part of a CoalescedRead, which one worker decodes.
  struct ReadStep {
    std::size_t field = 0;
    std::shared_ptr<CoalescedRead> read;
    Box box;
    std::unique_ptr<PrefetchBuffer> fetched;  // Its bytes, if they were prefetched.
  };

  struct FilledBatch {
    std::vector<std::int64_t> indices;
    std::vector<BatchMemoryPool::Pointer> values;  // For each field. Empty with single_batch.
  };

  // `caller` is used only by the constructor. The other arguments must outlive the scheduler.
  BatchScheduler(const EpochSpec& spec, const PrefetchPlan& plan, MemoryReservation& reservation,
                 Call& call, Call& caller);

  // next_step() and next_delivery() return nothing if no such work can start now.
  std::optional<ReadStep> next_step();
  void finished(const ReadStep& step);
  // A step that only validates chunks in the disk cache, ahead of their reads. It needs no
  // finished().
  std::optional<ReadStep> next_validation();
  std::optional<SampleDelivery> next_delivery();
  // Returns true if this delivery completed the batch that the caller gets next.
  bool finished(const SampleDelivery& delivery);

  // Notes that the caller wants the next batch, and opens more batches if it can.
  void request_batch();
  bool has_batch() const { return !open_.empty() && open_.front().missing == 0; }
  bool ended() const { return open_.empty() && next_batch_ == spec_.order.share().batches; }
  bool has_open_batch() const { return !open_.empty(); }
  FilledBatch take_batch();
  // As in Loader::Epoch.
  std::vector<std::size_t> memory_wanted() const;
  void supply(const std::vector<void*>& values);
  // Recycles memory that the caller has released. If the pool has enough, it returns the memory for
  // the caller to free.
  BatchMemoryPool::Pointer take_back(std::size_t field, BatchMemoryPool::Pointer memory);

 private:
  struct OpenBatch {
    std::int64_t first;  // Its positions are [first, end).
    std::int64_t end;
    std::int64_t missing;  // Samples not yet delivered, summed over all fields.
    FilledBatch batch;
  };

  void open_batches();
  OpenBatch& batch_of(std::int64_t position);
  bool start_read();
  std::shared_ptr<CoalescedRead> make_read(std::size_t field, SlotRead request);

  const EpochSpec& spec_;
  const PrefetchPlan& plan_;
  Call& call_;
  const std::vector<std::size_t> sample_sizes_;
  std::vector<FirstCheck> first_checks_;  // For each store and field.
  std::deque<ObjectCache> object_caches_;
  std::vector<std::unique_ptr<FieldQueue>> queues_;
  std::vector<RevalidationQueue> validation_queues_;
  std::shared_ptr<CoalescedRead> validation_;  // As read_.
  std::vector<BatchMemoryPool> pools_;
  std::deque<OpenBatch> open_;
  std::int64_t next_batch_;              // The next one to open.
  std::shared_ptr<CoalescedRead> read_;  // The current read, while it has steps to hand out.
  std::size_t read_field_ = 0;
};

}  // namespace headrace::loading
