#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "loader/batch_memory.h"
#include "loader/coalesced_read.h"
#include "loader/field_queue.h"

namespace headrace::loading {

// What is to be loaded.
struct EpochSpec {
  // The bytes of a sample of each field, as it is delivered.
  std::vector<std::size_t> sample_sizes() const;

  std::shared_ptr<const StoreCatalog> catalog;
  SampleOrder order;
  std::int64_t first_batch = 0;
  std::vector<bool> as_stored = {};  // For each field, or empty.
  // For each field, or empty: the batches are consecutive parts of this.
  std::vector<std::shared_ptr<BatchMemory>> single_batch = {};
};

// Decides what is read and converted next, and holds the batches that are being filled. Like a
// Dispatcher, it runs nothing and locks nothing.
class BatchScheduler {
 public:
  struct ReadStep {
    std::size_t field = 0;
    std::shared_ptr<CoalescedRead> read;
    Box box;
    std::unique_ptr<PrefetchBuffer> fetched;
  };

  // Samples on their way from their slots to their batches.
  struct SampleDelivery {
    struct BatchDestination {
      BatchMemory* memory;
      std::byte* start;
    };

    void run() const;

    std::size_t field;
    const FieldLayout* layout;
    bool as_stored;
    std::vector<SampleSlot> slots;
    std::vector<BatchDestination> destinations;
  };

  struct FilledBatch {
    std::vector<std::int64_t> indices;
    std::vector<BatchMemoryPool::Pointer> values;  // Empty for a part of EpochSpec::whole.
  };

  // It borrows its arguments, and `caller` only meanwhile.
  BatchScheduler(const EpochSpec& spec, const PrefetchPlan& plan, MemoryReservation& reservation,
                 Call& call, Call& caller);

  std::optional<ReadStep> next_step();
  void finished(const ReadStep& step);
  std::optional<SampleDelivery> next_delivery();
  // True if the next batch is full now.
  bool finished(const SampleDelivery& delivery);

  // The caller wants the next batch.
  void request_batch();
  bool has_batch() const { return !open_.empty() && open_.front().missing == 0; }
  bool ended() const { return open_.empty() && next_batch_ == spec_.order.share().batches; }
  FilledBatch take_batch();
  // Returns it if it is not needed.
  BatchMemoryPool::Pointer take_back(std::size_t field, BatchMemoryPool::Pointer memory);

 private:
  struct OpenBatch {
    std::int64_t first;
    std::int64_t end;
    std::int64_t missing;  // Samples, over all fields.
    FilledBatch batch;
  };

  void open_batches();
  OpenBatch& batch_of(std::int64_t position);
  bool start_read();

  const EpochSpec& spec_;
  const PrefetchPlan& plan_;
  Call& call_;
  const std::vector<std::size_t> sample_sizes_;
  std::deque<ObjectCache> object_caches_;
  std::deque<FieldQueue> queues_;
  std::vector<BatchMemoryPool> pools_;
  std::deque<OpenBatch> open_;
  std::int64_t next_batch_;
  std::shared_ptr<CoalescedRead> read_;  // While it has steps left.
  std::size_t read_field_ = 0;
};

}  // namespace headrace::loading
