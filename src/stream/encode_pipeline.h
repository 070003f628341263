#pragma once

#include <atomic>
#include <list>
#include <memory>
#include <vector>

#include "runtime/worker_group.h"
#include "stream/checkpoint.h"
#include "stream/layer_buffer.h"
#include "stream/object_sink.h"
#include "stream/stream_plan.h"
#include "stream/waiter.h"

namespace headrace {

// How far an array's frames have come, for any thread to see.
struct FrameTally {
  std::atomic<std::int64_t> taken = 0;
  std::atomic<std::int64_t> written = 0;
  std::atomic<std::int64_t> safe = 0;
};

// Carries one array's frames to the store. The caller fills a sheet, workers encode full sheets in
// any order, and one more task publishes them in theirs. The methods are for one thread at a time,
// and throw the first error of any task once all have come to rest.
class Conveyor {
 public:
  // The array has `tally.taken` frames. Those in an unfinished layer are read back.
  Conveyor(const Course& course, const Provisions& provisions, Outlet& outlet, Ledger& ledger,
           FrameTally& tally, Allowance& allowance, Call& call, Call& opening);
  Conveyor(const Conveyor&) = delete;
  Conveyor& operator=(const Conveyor&) = delete;
  // Stops the call if tasks are still at work.
  ~Conveyor();

  // Waits until a frame can be taken, and returns how many can. Zero if the time is up.
  std::int64_t room(Vigil& vigil);
  // No more than there is room for. The values' first axis is that of the frames.
  void put(const Values& frames, std::int64_t count);
  // Has all frames so far stored. With `again`, also if they have been.
  void start_flush(Stage::Kind kind, bool again, Vigil& vigil);
  // Until all that was started is published.
  void await(Vigil& vigil);

 private:
  struct Load {
    Stage stage;
    Sheet* sheet = nullptr;
    std::int64_t chunks = 0;
    std::int64_t next = 0;  // The first chunk that no worker has taken.
    std::int64_t left = 0;  // Not yet encoded.
  };

  void take_sheet();
  void publish();
  // These need the lock of workers_.
  bool encode_step(Lock& lock, int worker);
  bool wait(Lock& lock, Vigil& vigil, FunctionRef<bool()> done);
  void send(Stage stage);
  Load* next_load();
  Load* last_encoded();
  bool hurried() const;
  void start_ready_work();
  void lose_layers_from(std::int64_t layer);

  const Course& course_;
  const Provisions provisions_;
  Outlet& outlet_;
  Ledger& ledger_;
  FrameTally& tally_;
  Allowance& allowance_;
  Call& call_;
  const std::int64_t step_;  // The chunks that a worker takes at a time.
  // These three are the caller's.
  std::vector<std::unique_ptr<Sheet>> sheets_;
  Sheet* filling_ = nullptr;
  std::int64_t flushed_;

  // The lock of workers_ guards all below.
  std::vector<Sheet*> free_;
  std::vector<std::unique_ptr<Desk>> desks_;  // One for each worker.
  std::list<Load> loads_;
  bool publishing_ = false;
  Clock::time_point next_publication_;
  // After a failure, only the layers before this one go on.
  std::int64_t first_lost_ = INT64_MAX;
  WorkerGroup workers_;
};

}  // namespace headrace
