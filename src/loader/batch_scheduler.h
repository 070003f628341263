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
struct Errand {
  // The bytes of a sample of each field, as it is delivered.
  std::vector<std::size_t> sizes() const;

  std::shared_ptr<const Catalog> catalog;
  Order order;
  std::int64_t first_batch = 0;
  std::vector<bool> as_stored = {};  // For each field, or empty.
  // For each field, or empty: the batches are consecutive parts of this.
  std::vector<std::shared_ptr<BatchMemory>> whole = {};
};

// Decides what is read and converted next, and holds the batches that are being filled. Like a
// Dispatcher, it runs nothing and locks nothing.
class Conveyor {
 public:
  struct Step {
    std::size_t field = 0;
    std::shared_ptr<Load> load;
    Box box;
    std::unique_ptr<Fetched> fetched;
  };

  // Samples on their way from their slots to their batches.
  struct Delivery {
    struct Place {
      BatchMemory* memory;
      std::byte* start;
    };

    void run() const;

    std::size_t field;
    const Column* column;
    bool as_stored;
    std::vector<Seat> seats;
    std::vector<Place> places;
  };

  struct Filled {
    std::vector<std::int64_t> indices;
    std::vector<BatchShelf::Pointer> values;  // Empty for a part of Errand::whole.
  };

  // It borrows its arguments, and `caller` only meanwhile.
  Conveyor(const Errand& errand, const FeedPlan& plan, Allowance& allowance, Call& call,
           Call& caller);

  std::optional<Step> next_step();
  void finished(const Step& step);
  std::optional<Delivery> next_delivery();
  // True if the next batch is full now.
  bool finished(const Delivery& delivery);

  // The caller wants the next batch.
  void ask();
  bool has_batch() const { return !open_.empty() && open_.front().missing == 0; }
  bool ended() const { return open_.empty() && next_batch_ == errand_.order.share().batches; }
  Filled take_batch();
  // Returns it if it is not needed.
  BatchShelf::Pointer take_back(std::size_t field, BatchShelf::Pointer memory);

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

  const Errand& errand_;
  const FeedPlan& plan_;
  Call& call_;
  const std::vector<std::size_t> sizes_;
  std::deque<ObjectCache> objects_;
  std::deque<Lane> lanes_;
  std::vector<BatchShelf> shelves_;
  std::deque<Open> open_;
  std::int64_t next_batch_;
  std::shared_ptr<Load> load_;  // While it has steps left.
  std::size_t load_field_ = 0;
};

}  // namespace headrace::loading
