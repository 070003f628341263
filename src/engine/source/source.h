#pragma once

#include <vector>

#include "base/walk.h"
#include "engine/source/prefetch_buffer.h"
#include "engine/source/receiver.h"
#include "engine/source/recent_chunks.h"
#include "plan/job.h"

namespace headrace {

// Where a job's values come from. Thread-safe.
class Source {
 public:
  virtual ~Source() = default;

  // Whether anything may be stored in `box`.
  virtual bool may_hold(const Box& /*box*/) const { return true; }
  // Cuts a tile into the boxes for read().
  virtual Walk steps(const Box& tile) const = 0;

  // Whether steps should be prefetched: fetch() then runs before read(), on an I/O thread.
  virtual bool fetches() const { return false; }
  virtual void fetch(const Box& /*step*/, PrefetchBuffer& /*fetched*/,
                     MemoryReservation& /*reservation*/) {}
  // Whether read_ahead() may help. That brings the bytes of `step` into the page cache. It runs on
  // an I/O thread, usually before read(), and may throw only what read() would throw again.
  virtual bool reads_ahead() const { return false; }
  virtual void read_ahead(const Box& /*step*/, RecentChunks& /*recent*/, Workspace& /*workspace*/) {
  }
  // Delivers each value of `step` once. `fetched` is null unless fetches().
  virtual void read(const Box& step, PrefetchBuffer* fetched, Receiver& receiver,
                    Workspace& workspace) = 0;
  // Makes the request that shows whether a DiskCache's chunks of `step` are current, if it has
  // some. read_cached() then needs none.
  virtual void validate_cached(const Box& /*step*/) {}
  // Delivers `step` from a DiskCache, without a fetch. Returns false if that needs a request. Some
  // of the values may then have been delivered, and will be again.
  virtual bool read_cached(const Box& /*step*/, Receiver& /*receiver*/, Workspace& /*workspace*/) {
    return false;
  }
};

// Values in the caller's memory.
class MemorySource final : public Source {
 public:
  // How the planner should see values of this shape.
  static ArrayDesc desc(const Dims& count, std::size_t value_size);

  MemorySource(const Values& values, const ReadPlan& read_plan)
      : values_(values), read_plan_(read_plan) {}

  Walk steps(const Box& tile) const override;
  void read(const Box& step, PrefetchBuffer* fetched, Receiver& receiver,
            Workspace& workspace) override;

 private:
  Values values_;
  const ReadPlan& read_plan_;
};

// Has only the fill value, so writing it erases the target's values.
class FillSource final : public Source {
 public:
  bool may_hold(const Box& /*box*/) const override { return false; }
  Walk steps(const Box& tile) const override { return Walk::whole(tile); }
  void read(const Box& step, PrefetchBuffer* /*fetched*/, Receiver& receiver,
            Workspace& /*workspace*/) override {
    receiver.absent(step);
  }
};

// Delivers no values, so that a merge keeps the target's own. The job must not cover any chunk
// completely, since the old values of such a chunk are not loaded.
class KeepExistingSource final : public Source {
 public:
  bool may_hold(const Box& /*box*/) const override { return false; }
  Walk steps(const Box& tile) const override { return Walk::whole(tile); }
  void read(const Box& /*step*/, PrefetchBuffer* /*fetched*/, Receiver& /*receiver*/,
            Workspace& /*workspace*/) override {}
};

}  // namespace headrace
