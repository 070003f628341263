#pragma once

#include <memory>

#include "engine/source/stored_source.h"
#include "engine/view/leaf_walk.h"

namespace headrace {

// Reads the values of a view. Each step lies in one stored array and follows that array's chunks,
// and a StoredSource that lives for that step reads it.
class ViewSource final : public ChunkedSource {
 public:
  // The arguments are those of StoredSource. `occupancy` and `on_error` count in the view's grid.
  ViewSource(const ArrayRegion& region, const Occupancy& occupancy, const ReadPlan& read_plan,
             std::size_t cached, Call& call, ErrorHandler on_error = {});
  // For one of many short reads that share `cache` and `disk`.
  ViewSource(const ArrayRegion& region, const ReadPlan& read_plan, ObjectCache& cache,
             const DiskCache::Use& disk, const WantedBoxes* wanted_boxes, Call& call);

  const ArrayRegion& region() const override { return region_; }
  bool may_hold(const Box& box) const override;
  Walk steps(const Box& tile) const override;
  Walk stored_steps(const Box& tile) const override;
  bool with_array(const Box& step, PrefetchBuffer* fetched, ArrayVisitor visit) override;

  bool fetches() const override { return region_.store->remote(); }
  void fetch(const Box& step, PrefetchBuffer& fetched, MemoryReservation& reservation) override;
  bool reads_ahead() const override { return !fetches(); }
  void read_ahead(const Box& step, RecentChunks& recent, Workspace& workspace) override;
  void read(const Box& step, PrefetchBuffer* fetched, Receiver& receiver,
            Workspace& workspace) override;
  void validate_cached(const Box& step) override;
  bool read_cached(const Box& step, Receiver& receiver, Workspace& workspace) override;

 private:
  Walk leaf_steps(const Box& tile, Walk::Wanted wanted) const;
  void open_leaf(const Box& step, FunctionRef<void(StoredSource&, const StoredStep&)> use);

  const ArrayRegion& region_;
  const Occupancy* const occupancy_ = nullptr;
  const ReadPlan& read_plan_;
  Call& call_;
  const ErrorHandler on_error_;
  const WantedBoxes* const wanted_boxes_ = nullptr;
  const DiskCache::Use disk_ = {};
  ObjectCache own_cache_;
  ObjectCache& cache_ = own_cache_;
};

// Returns a ViewSource if the region is a view's, and otherwise a StoredSource.
std::unique_ptr<ChunkedSource> chunked_source(const ArrayRegion& region, const Occupancy& occupancy,
                                              const ReadPlan& read_plan, std::size_t cached,
                                              Call& call,
                                              ChunkedSource::ErrorHandler on_error = {});

// Cuts a tile of a view into the steps in which each leaf is read, if `adjust` has changed its
// description. Leaves out the steps that are not `wanted`, if that is set.
Walk view_steps(const ArrayRegion& view, const Box& tile,
                std::function<void(ArrayDesc& desc, std::size_t value_size)> adjust,
                Walk::Wanted wanted = {});

// Visits the part of `box` in each stored array of any region, without I/O. For a view,
// StoredStep::region has only the ViewLeaf::layout().
void for_each_layout(const ArrayRegion& region, const Box& box,
                     FunctionRef<void(const StoredStep&)> visit);

}  // namespace headrace
