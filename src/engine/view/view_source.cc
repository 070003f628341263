#include "engine/view/view_source.h"

#include "plan/steps.h"

namespace headrace {
namespace {

// The job's wanted boxes, in a leaf's coordinates.
class LeafWantedBoxes final : public WantedBoxes {
 public:
  LeafWantedBoxes(const Mapping& mapping, const WantedBoxes* job) : mapping_(mapping), job_(job) {}

  void for_each_in(const Box& part, FunctionRef<void(const Box&)> visit) const override {
    job_->for_each_in(mapping_.to_job(part),
                      [&](const Box& box) { visit(mapping_.from_job(box)); });
  }

 private:
  const Mapping& mapping_;
  const WantedBoxes* job_;
};

}  // namespace

ViewSource::ViewSource(const ArrayRegion& region, const Occupancy& occupancy,
                       const ReadPlan& read_plan, std::size_t cached, Call& call,
                       ErrorHandler on_error)
    : region_(region),
      occupancy_(&occupancy),
      read_plan_(read_plan),
      call_(call),
      on_error_(std::move(on_error)),
      own_cache_(cached) {}

ViewSource::ViewSource(const ArrayRegion& region, const ReadPlan& read_plan, ObjectCache& cache,
                       const DiskCache::Use& disk, const WantedBoxes* wanted_boxes, Call& call)
    : region_(region),
      read_plan_(read_plan),
      call_(call),
      wanted_boxes_(wanted_boxes),
      disk_(disk),
      own_cache_(0),
      cache_(cache) {}

bool ViewSource::may_hold(const Box& box) const {
  return occupancy_ == nullptr || !occupancy_->is_complete() ||
         occupancy_->may_have_any(region_.objects(box));
}

Walk ViewSource::leaf_steps(const Box& tile, Walk::Wanted wanted) const {
  const auto adjust = [whole = read_plan_.whole_chunks](ArrayDesc& desc, std::size_t /*size*/) {
    desc.codec.can_decode_part &= !whole;
  };
  return view_steps(region_, tile, adjust, std::move(wanted));
}

Walk ViewSource::steps(const Box& tile) const {
  return may_hold(tile) ? leaf_steps(tile, {}) : Walk::whole(tile);
}

Walk ViewSource::stored_steps(const Box& tile) const {
  return leaf_steps(tile, [this](const Box& box) { return may_hold(box); });
}

void ViewSource::open_leaf(const Box& step,
                           FunctionRef<void(StoredSource&, const StoredStep&)> use) {
  LeafWalk walk(region_, step);
  const bool is_one_leaf = walk.next() && walk.is_last();
  HEADRACE_ASSERT(is_one_leaf);
  const auto array = std::make_shared<Array>(walk.leaf().open(call_));
  const ArrayRegion own = walk.mapping().region(*array->state().store, array->state().metadata);
  const LeafWantedBoxes wanted(walk.mapping(), wanted_boxes_);
  ErrorHandler on_error;
  if (on_error_) {
    on_error = [&](std::int64_t object, const Error& error) {
      const Box part = walk.mapping().to_job(own.in_object(object));
      return on_error_(region_.number(region_.objects(part).lo), error);
    };
  }
  const std::uint64_t origin = disk_.cache != nullptr ? origin_of(array->state().location) : 0;
  StoredSource source(own, read_plan_, {cache_, &walk.leaf(), array, disk_, origin},
                      wanted_boxes_ != nullptr ? &wanted : nullptr, call_, std::move(on_error));
  own.detect_replacement_on_error([&] { use(source, {own, own.all(), &walk}); });
  source.require_same_array();
}

bool ViewSource::with_array(const Box& step, PrefetchBuffer* fetched, ArrayVisitor visit) {
  try {
    if (fetched != nullptr && fetched->error) std::rethrow_exception(fetched->error);
    open_leaf(step, [&](StoredSource& source, const StoredStep& own) {
      visit(source, own, source.fetches() ? fetched : nullptr);
    });
    return true;
  } catch (const Error& error) {
    if (!on_error_ || error.kind() == ErrorKind::interrupted ||
        !on_error_(region_.number(region_.objects(step).lo), error)) {
      throw;
    }
    return false;
  }
}

void ViewSource::fetch(const Box& step, PrefetchBuffer& fetched, MemoryReservation& reservation) {
  if (!may_hold(step)) return;
  try {
    open_leaf(step, [&](StoredSource& source, const StoredStep& own) {
      if (source.fetches()) source.fetch(own.box, fetched, reservation);
    });
  } catch (const Error&) {
    fetched.error = std::current_exception();
  }
}

void ViewSource::read_ahead(const Box& step, RecentChunks& recent, Workspace& workspace) {
  if (!may_hold(step)) return;
  open_leaf(step, [&](StoredSource& source, const StoredStep& own) {
    if (source.reads_ahead()) source.read_ahead(own.box, recent, workspace);
  });
}

void ViewSource::read(const Box& step, PrefetchBuffer* fetched, Receiver& receiver,
                      Workspace& workspace) {
  if (!may_hold(step)) return receiver.absent(step);
  const auto read = [&](StoredSource& source, const StoredStep& own, PrefetchBuffer* buffer) {
    own.deliver(receiver, [&](Receiver& to) { source.read(own.box, buffer, to, workspace); });
  };
  if (!with_array(step, fetched, read)) receiver.unreadable(step);
}

void ViewSource::validate_cached(const Box& step) {
  open_leaf(step,
            [](StoredSource& source, const StoredStep& own) { source.validate_cached(own.box); });
}

bool ViewSource::read_cached(const Box& step, Receiver& receiver, Workspace& workspace) {
  bool was_cached = false;
  open_leaf(step, [&](StoredSource& source, const StoredStep& own) {
    own.deliver(receiver,
                [&](Receiver& to) { was_cached = source.read_cached(own.box, to, workspace); });
  });
  return was_cached;
}

std::unique_ptr<ChunkedSource> chunked_source(const ArrayRegion& region, const Occupancy& occupancy,
                                              const ReadPlan& read_plan, std::size_t cached,
                                              Call& call, ChunkedSource::ErrorHandler on_error) {
  if (region.metadata->view) {
    return std::make_unique<ViewSource>(region, occupancy, read_plan, cached, call,
                                        std::move(on_error));
  }
  return std::make_unique<StoredSource>(region, occupancy, read_plan, cached, call,
                                        std::move(on_error));
}

Walk view_steps(const ArrayRegion& view, const Box& tile,
                std::function<void(ArrayDesc& desc, std::size_t value_size)> adjust,
                Walk::Wanted wanted) {
  return Walk([leaves = std::make_shared<LeafWalk>(view, tile), steps = std::optional<Walk>(),
               adjust = std::move(adjust), wanted = std::move(wanted)](Box& step) mutable {
    const Mapping& mapping = leaves->mapping();
    while (!steps || !steps->next(step)) {
      if (!leaves->next()) return false;
      const std::size_t value_size = leaves->leaf().encoding().type.size;
      ArrayDesc desc = leaves->leaf().desc(mapping);
      adjust(desc, value_size);
      Walk::Wanted own;
      if (wanted) own = [&mapping, wanted](const Box& box) { return wanted(mapping.to_job(box)); };
      const Dims count = mapping.count();
      steps.emplace(Box::of(count), desc.window, plan_reading(desc, count, value_size).steps, own);
    }
    step = mapping.to_job(step);
    return true;
  });
}

void for_each_layout(const ArrayRegion& region, const Box& box,
                     FunctionRef<void(const StoredStep&)> visit) {
  if (!region.metadata->view) return visit({region, box});
  for (LeafWalk walk(region, box); walk.next();) {
    const Metadata layout = walk.leaf().layout();
    const ArrayRegion own = walk.mapping().region(*region.store, layout);
    visit({own, own.all(), &walk});
  }
}

}  // namespace headrace
