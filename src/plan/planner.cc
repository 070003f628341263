#include "plan/planner.h"

#include "plan/concurrency.h"
#include "plan/steps.h"
#include "plan/tiling.h"

namespace headrace {
namespace {

// Chunks that are read from a disk into the caller's memory, and unsharded ones that pass through,
// are handed out in groups of this size. A worker that has a group to itself shares no cache lines
// with the others, which still help with the last groups.
constexpr double kTileWithoutBuffer = 16 * kMiB;
// Under tight memory, a large remote chunk is read through a window of this size.
constexpr std::size_t kMinFetchSize = 1 * kMiB;
// One request's buffer may take this fraction of the memory, so that several can be in flight.
constexpr std::uint64_t kFetchShareDivisor = 8;
// A spill writes and reads every value once more, so it is considered only if tiles would decode
// the source at least this many times over.
constexpr double kMinRedecodingForSpill = 1.5;

// Completes `schedule` for a method that holds no tile, and so visits each source chunk once.
PlanResult plan_without_tiles(const Job& job, const Resources& resources, Schedule schedule,
                              ResourceDemand demand) {
  const Box all = Box::of(job.count);
  const Window& window = job.source.window;
  const auto chunks = static_cast<double>(window.count_cells(all, job.source.grid.chunks));
  const double steps =
      std::max(static_cast<double>(window.count_cells(all, schedule.source.steps.back())),
               static_cast<double>(window.count_cells(all, job.source.grid.shards)));
  demand.worker.max_useful = std::min(demand.worker.max_useful, steps);
  add_read_demand(job, job.source, schedule.source, steps, demand);
  schedule.concurrency = allocate_concurrency(demand, resources);
  if (schedule.concurrency.workers == 0) return {.minimum = demand.minimum().total()};
  schedule.read_requests = job.source.remote ? steps : chunks;
  const double busy = std::max(schedule.concurrency.workers, schedule.concurrency.requests);
  schedule.cost = static_cast<double>(all.volume()) / busy;
  return {std::move(schedule), demand.minimum().total()};
}

PlanResult plan_read(const Job& job, const Resources& resources) {
  Schedule schedule = {.source = plan_reading(job.source, job.count, job.value_size)};
  ResourceDemand demand = base_demand(job, resources);
  if (job.source.remote) {
    demand.slot.max_useful = 1;
  } else {
    schedule.tile = group_chunks(job.source, job.count, job.value_size, kTileWithoutBuffer,
                                 /*beyond_shards=*/true);
  }
  return plan_without_tiles(job, resources, schedule, demand);
}

PlanResult plan_pass_through(const Job& job, const Resources& resources) {
  const ArrayDesc& target = job.target;
  Schedule schedule = {.method = Schedule::Method::pass_through};
  // Here a tile is one shard, or a few objects. It is only a unit of work, and has no buffer.
  schedule.tile = target.index_size > 0 ? target.grid.shards
                                        : group_chunks(target, job.count, job.value_size,
                                                       kTileWithoutBuffer, /*beyond_shards=*/true);
  const Dims span = each_axis(
      job.count.rank(), [&](int axis) { return std::min(schedule.tile[axis], job.count[axis]); });
  ArrayDesc whole_chunks = job.source;
  whole_chunks.codec.can_decode_part = false;
  schedule.source = plan_reading(whole_chunks, span, job.value_size);

  ResourceDemand demand = base_demand(job, resources);
  demand.slot_files = job.merges ? 2 : 1;
  demand.slot.each.overhead = open_object_memory(job);
  // A buffer for the occasional chunk that must be decoded and encoded after all.
  const auto chunk = static_cast<std::size_t>(target.grid.chunks.product()) * job.value_size;
  demand.worker.each.buffers += static_cast<double>(Buffer::footprint(chunk));
  return plan_without_tiles(job, resources, schedule, demand);
}

PlanResult choose_method(const Job& job, Resources resources,
                         FunctionRef<std::uint64_t()> scratch) {
  if (job.goal == Job::Goal::read) return plan_read(job, resources);
  if (job.passes_through) return plan_pass_through(job, resources);
  PlanResult direct = plan_tiles(job, resources);
  // Strings have no fixed place in a scratch file.
  if (!direct.schedule || !job.source.stored || job.source.variable) return direct;

  const Grid& grid = job.source.grid;
  const auto chunks =
      static_cast<double>(job.source.window.count_cells(Box::of(job.count), grid.chunks));
  const double needed = std::max(chunks * static_cast<double>(job.source.codec.grain),
                                 static_cast<double>(job.count.product() * job.value_size));
  const bool decodes_little = direct.schedule->bytes_decoded < kMinRedecodingForSpill * needed;
  // A raw local source can already be read by byte range, as a scratch file would be.
  if (decodes_little || (job.source.raw && !job.source.remote)) return direct;
  resources.scratch = scratch();
  PlanResult spill = plan_spill(job, resources);
  if (spill.schedule && spill.schedule->cost < direct.schedule->cost)
    direct.schedule = std::move(spill.schedule);
  return direct;
}

}  // namespace

PlanResult plan_job(const Job& job, Resources resources, FunctionRef<std::uint64_t()> scratch) {
  Job tried = job;
  const std::size_t share =
      std::max<std::size_t>(resources.memory / kFetchShareDivisor, kMinFetchSize);
  for (ArrayDesc* desc : {&tried.source, &tried.target}) desc->max_fetch_size = share;
  PlanResult planned = choose_method(tried, resources, scratch);
  if (!job.source.remote && !job.target.remote) return planned;

  // The reported minimum must not depend on the current limit, so it is computed with the smallest
  // fetch size. That size is also the fallback if the larger one did not fit.
  for (ArrayDesc* desc : {&tried.source, &tried.target}) desc->max_fetch_size = kMinFetchSize;
  if (!planned.schedule) return choose_method(tried, resources, scratch);
  resources.memory = 0;
  planned.minimum = choose_method(tried, resources, scratch).minimum;
  return planned;
}

}  // namespace headrace
