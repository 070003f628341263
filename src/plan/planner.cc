#include "plan/planner.h"

#include "plan/concurrency.h"
#include "plan/steps.h"
#include "plan/tiling.h"

namespace headrace {
namespace {

constexpr double kPassThroughTile = 16 * kMiB;
// Under tight memory, a large remote chunk is read through a window of this size.
constexpr std::size_t kSmallestFetch = 1 * kMiB;

// For the methods that hold no tile: one visit to each source chunk.
PlanResult without_tiles(const Job& job, const Resources& resources, Schedule schedule,
                         Demand demand) {
  const Box all = Box::of(job.count);
  const Window& window = job.source.window;
  const auto chunks = static_cast<double>(window.count_cells(all, job.source.grid.chunks));
  const double steps =
      std::max(static_cast<double>(window.count_cells(all, schedule.source.steps.back())),
               static_cast<double>(window.count_cells(all, job.source.grid.shards)));
  demand.worker.useful = std::min(demand.worker.useful, steps);
  add_reading(job, job.source, schedule.source, steps, demand);
  schedule.concurrency = allocate_concurrency(demand, resources);
  if (schedule.concurrency.workers == 0) return {.minimum = demand.minimum().total()};
  schedule.read_requests = job.source.remote ? steps : chunks;
  const double busy = std::max(schedule.concurrency.workers, schedule.concurrency.requests);
  schedule.cost = static_cast<double>(all.volume()) / busy;
  return {std::move(schedule), demand.minimum().total()};
}

PlanResult plan_read(const Job& job, const Resources& resources) {
  const Schedule schedule = {.source = plan_reading(job.source, job.count, job.value_size)};
  Demand demand = basic_demand(job, resources);
  demand.slot.useful = 1;
  return without_tiles(job, resources, schedule, demand);
}

PlanResult plan_pass_through(const Job& job, const Resources& resources) {
  const ArrayDesc& target = job.target;
  Schedule schedule = {.method = Schedule::Method::pass_through};
  // A tile is one shard, or a few objects; no memory goes with it.
  schedule.tile = target.index_size > 0
                      ? target.grid.shards
                      : grown_from_chunk(target, job.count, job.value_size, kPassThroughTile, true);
  const Dims span = each_axis(
      job.count.rank(), [&](int axis) { return std::min(schedule.tile[axis], job.count[axis]); });
  ArrayDesc whole_chunks = job.source;
  whole_chunks.codec.can_cut = false;
  schedule.source = plan_reading(whole_chunks, span, job.value_size);

  Demand demand = basic_demand(job, resources);
  demand.slot_files = job.merges ? 2 : 1;
  demand.slot.each.overhead = open_object_size(job);
  // For the odd chunk that cannot pass.
  const auto chunk = static_cast<std::size_t>(target.grid.chunks.product()) * job.value_size;
  demand.worker.each.buffers += static_cast<double>(Buffer::footprint(chunk));
  return without_tiles(job, resources, schedule, demand);
}

PlanResult plan_as_given(const Job& job, Resources resources,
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
  if (direct.schedule->bytes_decoded < 1.5 * needed || (job.source.raw && !job.source.remote))
    return direct;
  resources.scratch = scratch();
  PlanResult spill = plan_spill(job, resources);
  if (spill.schedule && spill.schedule->cost < direct.schedule->cost)
    direct.schedule = std::move(spill.schedule);
  return direct;
}

}  // namespace

PlanResult plan_job(const Job& job, Resources resources, FunctionRef<std::uint64_t()> scratch) {
  Job tried = job;
  const std::size_t share = std::max<std::size_t>(resources.memory / 8, kSmallestFetch);
  for (ArrayDesc* desc : {&tried.source, &tried.target}) desc->largest_fetch = share;
  PlanResult planned = plan_as_given(tried, resources, scratch);
  if (!job.source.remote && !job.target.remote) return planned;

  // The minimum must not depend on the limit that it is measured under.
  for (ArrayDesc* desc : {&tried.source, &tried.target}) desc->largest_fetch = kSmallestFetch;
  if (!planned.schedule) return plan_as_given(tried, resources, scratch);
  resources.memory = 0;
  planned.minimum = plan_as_given(tried, resources, scratch).minimum;
  return planned;
}

}  // namespace headrace
