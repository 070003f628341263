#include "loader/read_memory_costs.h"

#include "engine/source/chunk_probe.h"
#include "engine/source/object_listing.h"
#include "plan/concurrency.h"
#include "plan/steps.h"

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

}  // namespace

ReadPlan read_plan_of(const ArrayRegion& region, const Dims& span) {
  ArrayDesc desc = region.desc();
  desc.max_fetch_size = kMaxSampleFetch;
  if (desc.remote && region.metadata->codecs.size() <= kMaxWholeChunkFetch)
    desc.codec.can_decode_part = false;
  ReadPlan read_plan = plan_reading(desc, span, region.metadata->type.size);
  // Finding a chunk in a remote file takes requests of its own.
  read_plan.shares_objects |= desc.remote && region.metadata->locator != nullptr;
  return read_plan;
}

ReadMemoryCosts read_costs_of(const FieldLayout& layout, const ChunkGroups& chunk_groups,
                              Call& call) {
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
    const Dims last =
        layout.corner(each_axis(group_shape.rank(), [&](int a) { return group_shape[a] - 1; }));
    ReadPlan read_plan = read_plan_of(
        region, each_axis(last.rank(), [&](int a) { return last[a] + layout.extents()[a]; }));
    raise_to(read_costs.group_fetch_size, std::exchange(read_plan.fetch_size, 0));
    keeps_objects |= read_plan.shares_objects;
    ResourceDemand demand;
    add_read_demand(job, desc, read_plan, 1, demand);
    raise_to(read_costs.fixed,
             static_cast<double>(desc.locator_memory * std::min(arrays.size(), kMaxIndexedFiles)));
    raise_to(read_costs.worker.buffers, demand.worker.each.buffers);
    raise_to(read_costs.worker.overhead, demand.worker.each.overhead);
    raise_to(read_costs.request.buffers, demand.request.each.buffers);
    raise_to(read_costs.request.overhead, demand.request.each.overhead);
    raise_to(read_costs.object, demand.cached.each.overhead);
    read_costs.decodes |= !desc.raw || desc.remote || layout.stored_size() < kMinEfficientRead;
    if (!desc.remote) {
      read_costs.opens_files = true;
      continue;
    }
    read_costs.remote = true;

    const ReadPlan alone = read_plan_of(region, layout.extents());
    raise_to(read_costs.sample_fetch_size, alone.fetch_size);
    const auto requests = static_cast<double>(
        region.window.count_cells(Box::of(layout.extents()), alone.steps.back()));
    read_costs.requests_per_sample =
        store == 0 ? requests : std::min(read_costs.requests_per_sample, requests);
  }
  if (keeps_objects) read_costs.objects = objects;
  return read_costs;
}

}  // namespace headrace::loading
