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
  std::vector<std::size_t> sizes() const;

  std::shared_ptr<const StoreCatalog> catalog;
  SampleOrder order;
  std::int64_t first_batch = 0;
  std::vector<bool> as_stored = {};  // For each field, or empty.
  // For each field, or empty: the batches are consecutive parts of this.
  std::vector<std::shared_ptr<BatchMemory>> whole = {};
};

// Decides what is read and converted next, and holds the batches that are being filled. Like a
// Dispatcher, it runs nothing and locks nothing.
class BatchScheduler {
 public:
  struct Step {
    std::size_t field = 0;
    std::shared_ptr<CoalescedRead> load;
    Box box;
    std::unique_ptr<PrefetchBuffer> fetched;
  };

  // Samples on their way from their slots to their batches.
  struct Delivery {
    struct Place {
      BatchMemory* memory;
      std::byte* start;
    };

    void run() const;

    std::size_t field;
    const FieldLayout* column;
    bool as_stored;
    std::vector<SlotRef> slot_refs;
    std::vector<Place> places;
  };

  struct Filled {
    std::vector<std::int64_t> indices;
    std::vector<BatchPool::Pointer> values;  // Empty for a part of EpochSpec::whole.
  };

  // It borrows its arguments, and `caller` only meanwhile.
  BatchScheduler(const EpochSpec& epoch_spec, const PrefetchPlan& plan,
                 MemoryReservation& reservation, Call& call, Call& caller);

  std::optional<Step> next_step();
  void finished(const Step& step);
  std::optional<Delivery> next_delivery();
  // True if the next batch is full now.
  bool finished(const Delivery& delivery);

  // The caller wants the next batch.
  void ask();
  bool has_batch() const { return !open_.empty() && open_.front().missing == 0; }
  bool ended() const { return open_.empty() && next_batch_ == epoch_spec_.order.share().batches; }
  Filled take_batch();
  // Returns it if it is not needed.
  BatchPool::Pointer take_back(std::size_t field, BatchPool::Pointer memory);

 private:
  struct Open {
    std::int64_t first;
    std::int64_t end;
    std::int64_t missing;  // Samples, over all fields.
    Filled batch;
  };

  void open_batches();
  Open& batch_of(std::int64_t position);
  bool start_load();

  const EpochSpec& epoch_spec_;
  const PrefetchPlan& plan_;
  Call& call_;
  const std::vector<std::size_t> sizes_;
  std::deque<ObjectCache> objects_;
  std::deque<FieldQueue> queues_;
  std::vector<BatchPool> pools_;
  std::deque<Open> open_;
  std::int64_t next_batch_;
  std::shared_ptr<CoalescedRead> load_;  // While it has steps left.
  std::size_t load_field_ = 0;
};

}  // namespace headrace::loading
