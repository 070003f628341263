#include "engine/view/view_listing.h"

#include <mutex>

#include "base/fingerprint.h"
#include "base/walk.h"
#include "engine/journal/source_version_log.h"
#include "engine/view/leaf_walk.h"
#include "runtime/memory_costs.h"
#include "runtime/parallel_for.h"
#include "runtime/settings.h"
#include "store/listing_snapshot.h"
#include "store/open_store.h"

namespace headrace {
namespace {

// The leaves are listed concurrently, in batches of this many, which bounds the memory.
constexpr std::size_t kLeavesPerBatch = 1024;
// Each of those listings gets this part of the limit.
constexpr std::uint64_t kLeafLimitDivisor = 16;

// With fewer leaves, their own listings run all at once.
constexpr std::size_t kMinLeavesForSnapshot = 64;
// The pages of one listing come one after another. With more objects than this for each leaf, they
// would take longer than the leaves' concurrent listings.
constexpr std::size_t kSnapshotObjectsPerLeaf = 20;

// Lists the nearest folder that has all the view's leaves, if that saves requests.
std::optional<ListingSnapshot> list_common_folder(const ArrayRegion& view, Call& call) {
  if (!view.store->remote()) return std::nullopt;
  std::optional<Parent> folder;
  std::size_t leaves = 0;
  for (LeafWalk walk(view, view.all()); walk.next(); ++leaves) {
    const Location own = walk.leaf().location();
    if (own.store) return std::nullopt;  // It gives each size by a request.
    if (leaves == 0) folder = parent_of(own);
    while (folder && !own.url.starts_with(folder->location.url))
      folder = parent_of(folder->location);
    if (!folder) return std::nullopt;
  }
  if (leaves < kMinLeavesForSnapshot) return std::nullopt;
  return ListingSnapshot::take(open_store(folder->location), leaves * kSnapshotObjectsPerLeaf,
                               call.memory_limit() / kLeafLimitDivisor, call);
}

class ViewLister {
 public:
  ViewLister(const ArrayRegion& view, bool details, std::uint64_t memory_limit, Call& call)
      : view_(view),
        details_(details),
        memory_limit_(memory_limit),
        call_(call),
        snapshot_(list_common_folder(view, call)) {
    all_.occupancy = {view.grid.objects_along,
                      listing_memory(view, memory_limit) / sizeof(std::int64_t)};
  }

  ObjectListing run() && {
    std::vector<Box> batch;
    for (LeafWalk walk(view_, view_.all()); walk.next();) {
      batch.push_back(walk.mapping().box);
      if (batch.size() < kLeavesPerBatch && !walk.is_last()) continue;
      const auto list_one = [&](std::size_t at) { list(batch[at]); };
      if (view_.store->remote()) {
        for_each_request(batch.size(), *view_.store, call_, list_one);
      } else {
        const auto wanted = std::min<std::size_t>(
            batch.size(), call_.options().threads.value_or(settings().threads));
        const ExtraThreads threads(wanted, kRequestMemory, call_.memory_limit(), call_);
        parallel_for(batch.size(), threads.width(), call_, list_one);
      }
      batch.clear();
    }
    all_.occupancy.seal();
    if (is_full_) all_.occupancy = Occupancy::full();
    if (all_.objects > 0 || !all_.occupancy.is_complete()) all_.first_object = 0;
    return std::move(all_);
  }

 private:
  void list(const Box& box) {
    LeafWalk walk(view_, box);
    walk.next();
    const Array array = walk.leaf().open(call_);
    Store& store = *array.state().store;
    const std::unique_ptr<Store> listed = snapshot_ ? snapshot_->below(store) : nullptr;
    const ArrayRegion own = walk.mapping().region(listed ? *listed : store, array.state().metadata);
    ObjectListing found = list_objects(own, details_, memory_limit_ / kLeafLimitDivisor, call_);
    const bool is_full = std::cmp_equal(found.objects, own.objects(own.all()).volume());
    // Absent objects are not requested, so nothing else would show that the array is gone.
    if (!is_full) own.require_current(call_);
    if (details_ && !found.listed && found.versioned && !own.store->traits().immutable)
      found.version = found.digest = query_digest(own, nullptr, 0, call_);

    const std::uint64_t identity = walk.leaf().summary().fingerprint;
    const std::scoped_lock lock(mutex_);
    all_.objects += found.objects;
    all_.bytes += found.bytes;
    all_.version += fingerprint(std::to_string(found.version), identity);
    all_.digest += found.digest * (identity | 1);
    all_.versioned &= found.versioned;
    is_full_ &= is_full;
    if (is_full) return occupy(box);
    if (!found.occupancy.is_complete() || !walk.keeps_fill())
      return all_.occupancy.mark_incomplete();
    Walk objects(own.all(), own.window, {own.grid.shards},
                 [&](const Box& part) { return found.occupancy.may_have_any(own.objects(part)); });
    for (Box object; objects.next(object);) occupy(walk.mapping().to_job(object));
  }

  void occupy(const Box& box) {
    view_.window.for_each_cell(box, view_.grid.shards, [&](const Box& /*part*/, const Dims& cell) {
      all_.occupancy.add(cell);
    });
  }

  const ArrayRegion& view_;
  const bool details_;
  const std::uint64_t memory_limit_;
  Call& call_;
  const std::optional<ListingSnapshot> snapshot_;
  std::mutex mutex_;  // Guards all below.
  ObjectListing all_ = {.listed = true};
  bool is_full_ = true;
};

}  // namespace

ObjectListing list_view(const ArrayRegion& view, bool details, std::uint64_t memory_limit,
                        Call& call) {
  return ViewLister(view, details, memory_limit, call).run();
}

}  // namespace headrace
