#include "loader/read_memory_costs.h"

#include <cmath>

#include "engine/source/chunk_probe.h"
#include "engine/source/object_listing.h"
#include "plan/concurrency.h"
#include "plan/steps.h"
#include "runtime/buffer.h"

namespace headrace::loading {
namespace {

// Bounds the memory of one request. A larger chunk is read through a buffer of this size, or by the
// worker that decodes it.
constexpr std::size_t kMaxSampleFetch = 8 * kMiB;
// Up to this size, StoredSource fetches a chunk whole.
constexpr std::size_t kMaxWholeChunkFetch = 1 * kMiB;
// How many files' chunk indexes a format's library may hold at one time.
constexpr std::size_t kMaxIndexedFiles = 4;
// A read of less than a page costs as much as a page.
constexpr std::size_t kMinEfficientRead = 4 * kKiB;

template <typename Number>
void raise_to(Number& maximum, Number value) {
  maximum = std::max(maximum, value);
}

// Estimates ReadMemoryCosts::decoded_fraction for a codec that decodes only the grains that are
// wanted.
double decoded_fraction(const ArrayDesc& desc, const FieldLayout& layout) {
  // The part is read as runs that span its faster axes. Take the best length for those.
  const Dims order = slowest_first(desc.grid.strides);
  const auto value_size = static_cast<double>(layout.stored_type().size);
  const auto extent = [&](int i) {
    const auto axis = static_cast<int>(order[i]);
    return static_cast<double>(std::min(layout.extents()[axis], desc.grid.chunks[axis]));
  };
  double best = INFINITY;
  double runs = 1;
  for (int i = 0; i < order.rank(); runs *= extent(i++)) {
    const auto stride = static_cast<double>(desc.grid.strides[static_cast<int>(order[i])]);
    best = std::min(
        best, runs * (extent(i) * stride * value_size + static_cast<double>(desc.codec.grain)));
  }
  return std::min(best / (static_cast<double>(desc.grid.chunks.product()) * value_size), 1.0);
}

}  // namespace

ReadPlan read_plan_of(const ArrayRegion& region, const Dims& span, bool disk_cache) {
  ArrayDesc desc = region.desc();
  desc.max_fetch_size = kMaxSampleFetch;
  if (desc.remote && region.metadata->codecs.size() <= kMaxWholeChunkFetch)
    desc.codec.can_decode_part = false;
  ReadPlan read_plan = plan_reading(desc, span, region.metadata->type.size);
  // Finding a chunk in a remote file takes requests of its own, and so does validating a cached
  // one.
  read_plan.shares_objects |= desc.remote && (disk_cache || region.metadata->locator != nullptr);
  if (desc.remote && disk_cache) {
    raise_to(read_plan.fetch_size, Buffer::footprint(std::min(desc.max_encoded, kMaxSampleFetch)));
  }
  return read_plan;
}

ReadMemoryCosts read_costs_of(const FieldLayout& layout, const ChunkGroups& chunk_groups,
                              bool disk_cache, Call& call) {
  ReadMemoryCosts read_costs;
  const std::vector<FieldArray>& arrays = layout.arrays();
  std::int64_t objects = 0;
  bool keeps_objects = false;
  for (std::size_t store = 0; store < arrays.size(); ++store) {
    call.check();
    const ArrayRegion region = arrays[store].region();
    if (region.all().empty()) continue;
    objects += std::min(region.grid.objects_along.product(), INT64_MAX - objects);
    if (layout.stored_type().variable() && read_costs.string_size == 0) {
      read_costs.string_size = std::max(probe_array_desc(region, {}, call).characters, 1.0);
    }
    Job job = {.count = region.count, .source = region.desc()};
    const ArrayDesc& desc = job.source;
    job.source.characters = read_costs.string_size;

    const Dims group_shape = chunk_groups.extents(store);
    const Box last =
        layout.box(store, each_axis(group_shape.rank(), [&](int a) { return group_shape[a] - 1; }));
    ReadPlan read_plan = read_plan_of(region, last.hi, disk_cache);
    raise_to(read_costs.group_fetch_size, std::exchange(read_plan.fetch_size, 0));
    keeps_objects |= read_plan.shares_objects;
    ResourceDemand demand;
    add_read_demand(job, desc, read_plan, 1, demand);
    raise_to(read_costs.fixed,
             static_cast<double>(desc.locator_memory * std::min(arrays.size(), kMaxIndexedFiles)));
    raise_to(read_costs.worker.buffers, demand.worker.each.buffers);
    raise_to(read_costs.worker.overhead, demand.worker.each.overhead);
    // Only a fetch of a part of a chunk needs more than its fetch buffer. A view plans for itself.
    if (!read_plan.whole_chunks || region.metadata->view)
      raise_to(read_costs.request.buffers, demand.request.each.buffers);
    raise_to(read_costs.request.overhead, demand.request.each.overhead);
    raise_to(read_costs.object, demand.cached.each.overhead);
    if (desc.codec.can_decode_part && (!desc.remote || !read_plan.whole_chunks)) {
      raise_to(read_costs.decoded_fraction, decoded_fraction(desc, layout));
    } else {
      read_costs.decoded_fraction = 1;
    }
    read_costs.decodes |= !desc.raw || desc.remote || layout.stored_size() < kMinEfficientRead;
    if (!desc.remote) {
      read_costs.opens_files = true;
      continue;
    }
    read_costs.remote = true;
    read_costs.may_change |= !region.store->traits().immutable;

    const ReadPlan alone = read_plan_of(region, layout.extents(), disk_cache);
    raise_to(read_costs.sample_fetch_size, alone.fetch_size);
    raise_to(read_costs.chunk_fetch_size,
             read_plan_of(region, covering(last.hi, desc.grid.chunks), disk_cache).fetch_size);
    const auto requests = static_cast<double>(
        region.window.count_cells(Box::of(layout.extents()), alone.steps.back()));
    read_costs.requests_per_sample =
        store == 0 ? requests : std::min(read_costs.requests_per_sample, requests);
  }
  if (keeps_objects) read_costs.objects = objects;
  return read_costs;
}

}  // namespace headrace::loading
