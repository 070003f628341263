#include "plan/tiling.h"

#include <cmath>
#include <limits>

#include "codec/raw.h"
#include "plan/axis.h"
#include "plan/concurrency.h"
#include "plan/steps.h"

namespace headrace {
namespace {

// Rough nanoseconds. Only their proportions matter.
constexpr double kTileCost = 20'000;
constexpr double kVisitCost = 4'000;
constexpr double kRoundTrip = 30'000'000;
constexpr double kRequestCost = 200'000;
constexpr double kNetworkByteCost = 1.0;
constexpr double kScratchByteCost = 1.0;
constexpr double kPlaceByteCost = 0.1;
// Another request costs about as much as fetching this much more.
constexpr std::size_t kRemoteGrain = 512 * kKiB;
constexpr double kChunkStep = 512 * kKiB;
constexpr double kNever = std::numeric_limits<double>::infinity();

using Choices = std::vector<std::vector<AxisChoice>>;

std::size_t source_grain(const Job& job) {
  const ArrayDesc& source = job.source;
  const auto chunk = static_cast<std::size_t>(source.grid.chunks.product()) * job.value_size;
  return std::min(chunk,
                  source.remote ? std::max(source.codec.grain, kRemoteGrain) : source.codec.grain);
}

// A shape, as the product of its axes.
struct Shaped {
  Dims extent;
  Dims span;
  double chunks = 1;
  double objects = 1;
  bool splits_objects = false;
  double tiles = 1;
  double visits = 1;
  double decoded = 0;  // In bytes.
};

Shaped combine(const Job& job, const Choices& choices, const Dims& picks) {
  Shaped shape = {.decoded = static_cast<double>(job.value_size)};
  for (int axis = 0; axis < picks.rank(); ++axis) {
    const AxisChoice& choice = choices[axis][picks[axis]];
    shape.extent.push_back(choice.extent);
    shape.span.push_back(choice.span);
    shape.chunks *= static_cast<double>(choice.chunks);
    shape.objects *= static_cast<double>(choice.objects);
    shape.splits_objects |= choice.splits_objects;
    shape.tiles *= choice.tiles;
    shape.visits *= choice.visits;
    shape.decoded *= choice.decoded;
  }
  return shape;
}

// Changes one axis at a time, or else two, for as long as that lowers the cost.
Dims descend(const Choices& choices, FunctionRef<double(const Dims&)> cost) {
  const int rank = static_cast<int>(choices.size());
  Dims best(rank, 0);
  double lowest = cost(best);
  const auto try_axis = [&](Dims picks, int axis) {
    for (picks[axis] = 0; picks[axis] < std::ssize(choices[axis]); ++picks[axis]) {
      if (picks == best) continue;
      if (const double found = cost(picks); found < lowest * 0.999) {
        lowest = found;
        best = picks;
      }
    }
  };
  // Pairs are worth trying only for a job that takes far longer than trying them.
  constexpr double kLongJob = 50'000'000;
  for (bool pairs = false;;) {
    // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): try_axis changes `best`.
    const Dims from = best;
    for (int axis = rank - 1; axis >= 0; --axis) {
      if (!pairs) try_axis(from, axis);
      for (int other = 0; pairs && other < axis; ++other) {
        Dims picks = from;
        for (picks[other] = 0; picks[other] < std::ssize(choices[other]); ++picks[other]) {
          if (choices[axis].size() > 1 && picks[other] != from[other]) try_axis(picks, axis);
        }
      }
    }
    if (best == from && (pairs || lowest < kLongJob)) return best;
    pairs = best == from;
  }
}

double fetch_time(const ArrayDesc& desc, double requests, double bytes,
                  const Concurrency& concurrency) {
  return desc.remote ? requests * kRoundTrip / concurrency.requests + bytes * kNetworkByteCost : 0;
}

// A part of a chunk takes a request for the table and one for the blocks.
double count_requests(const Job& job, const Shaped& shape) {
  const double chunk = static_cast<double>(job.source.grid.chunks.product() * job.value_size);
  return job.source.stored ? shape.visits * (shape.decoded < 0.5 * shape.visits * chunk ? 2 : 1)
                           : 0;
}

// `demand` and `slab` are those of a spill, if the tiles are read from one.
PlanResult evaluate(const Job& job, const Resources& resources, Demand demand, const Shaped& tile,
                    const Shaped* slab) {
  const ArrayDesc& target = job.target;
  const bool compares = job.goal == Job::Goal::compare;
  const double chunk = static_cast<double>(target.grid.chunks.product()) *
                       (static_cast<double>(job.value_size) + job.source.characters);
  const double tile_size = tile.chunks * chunk;
  Schedule schedule = {.method = Schedule::Method::tiles, .tile = tile.extent};
  if (tile_size > static_cast<double>(resources.memory) && tile.chunks > 1)
    return {.minimum = tile_size};

  schedule.source = plan_reading(job.source, tile.span, job.value_size);
  add_reading(job, job.source, schedule.source, tile.visits, demand);
  if (compares) {
    schedule.target = plan_reading(target, tile.span, job.value_size);
    add_reading(job, target, schedule.target, tile.tiles * tile.chunks, demand);
  }
  const double tile_buffers = compares ? 2 : 1;
  demand.slot.each.buffers =
      tile_buffers * static_cast<double>(Buffer::footprint(static_cast<std::size_t>(tile_size)));
  demand.slot.each.overhead = tile_buffers * tile.chunks + 16 * kKiB;
  demand.slot.useful = std::min(demand.slot.useful, std::ceil(tile.tiles));
  if (!compares) {
    // An object is open from its first chunk to its last, and in a merge from the tile's start.
    demand.lane_files = (tile.splits_objects ? tile.objects : 0) +
                        (slab != nullptr && slab->splits_objects ? slab->objects : 0);
    demand.slot_files = job.merges ? 2 * tile.objects : tile.splits_objects ? tile.objects : 1;
    if (job.merges) demand.lane_files *= 2;
    demand.lane_files *= job.bundle;
    demand.slot_files *= job.bundle;
    demand.lane.each.overhead = demand.lane_files * open_object_size(job);
    demand.slot.each.overhead += demand.slot_files * open_object_size(job);
    demand.worker.each.overhead += open_object_size(job);
  }

  const Concurrency concurrency = allocate_concurrency(demand, resources);
  if (concurrency.workers == 0) return {.minimum = demand.minimum().total()};

  const double bytes = tile.tiles * tile_size;
  // Once the tiles leave a cache, every byte is written out and read back.
  const double held = tile_buffers * tile_size;
  const double cache_cost = 0.02 * std::max(std::log2(held / kMiB), 0.0);
  const double work = tile.decoded * job.source.codec.decode_cost +
                      (target.variable ? 0 : tile.tiles * kTileCost) +
                      tile.visits * (job.source.remote ? kRequestCost : kVisitCost) +
                      static_cast<double>(job.count.product() * job.value_size) *
                          (kPlaceByteCost + cache_cost +
                           (compares ? target.codec.decode_cost : target.codec.encode_cost));
  // Workers that share a tile wait for one another at the end of each of its phases.
  const double steps = std::max(std::min(tile.chunks, tile_size / kChunkStep), 1.0);
  const double sharing =
      std::min(static_cast<double>(concurrency.workers) / concurrency.slots, steps);
  const double parallel =
      concurrency.slots * sharing / (1 + (sharing - 1) * (0.1 / sharing + 1 / steps));
  // How long strings are is only a guess, so their tiles grow only where that saves much.
  const double caution = target.variable ? std::sqrt(tile.chunks) : 1;
  schedule.read_requests = count_requests(job, tile);
  schedule.bytes_decoded = job.source.stored ? tile.decoded : 0;
  schedule.cost = caution * work / parallel +
                  fetch_time(job.source, schedule.read_requests, tile.decoded, concurrency) +
                  (compares ? fetch_time(target, tile.tiles * tile.chunks, bytes, concurrency) : 0);
  if (slab != nullptr && demand.request.useful > 0)
    schedule.cost += slab->visits * kRoundTrip / concurrency.requests;
  schedule.tile_chunks = static_cast<std::int64_t>(tile.chunks);
  schedule.concurrency = concurrency;
  return {std::move(schedule), demand.minimum().total()};
}

PlanResult search(const Job& job, const Resources& resources, const Demand& demand,
                  const Shaped* slab) {
  const int rank = job.count.rank();
  Choices choices;
  for (int axis = 0; axis < rank; ++axis) {
    choices.push_back(axis_choices(job, axis, source_grain(job),
                                   slab != nullptr ? slab->extent[axis] : INT64_MAX));
  }
  const auto evaluated = [&](const Dims& picks) {
    return evaluate(job, resources, demand, combine(job, choices, picks), slab);
  };
  // The minimum is the smallest tile's, so that it is the same under every limit.
  PlanResult planned = evaluated(Dims(rank, 0));
  if (!planned.schedule) return planned;
  const Dims picks = descend(choices, [&](const Dims& tried) {
    const auto schedule = evaluated(tried).schedule;
    return schedule ? schedule->cost : kNever;
  });
  Schedule schedule = evaluated(picks).schedule.value_or(*planned.schedule);
  const Dims step = grown_from_chunk(job.target, combine(job, choices, picks).span, job.value_size,
                                     kChunkStep, true);
  schedule.chunk_steps = {covering(step, job.target.grid.shards), step};
  planned.schedule = std::move(schedule);
  return planned;
}

// The most scratch that a slab takes: its share of the decoding, as a full slab has it.
double slab_size(const Job& job, const Shaped& slab) {
  return slab.decoded * static_cast<double>(slab.span.product()) /
         static_cast<double>(job.count.product());
}

// The source's chunks in the largest slab.
double slab_chunks(const Job& job, const Shaped& slab) {
  double count = 1;
  for (int axis = 0; axis < job.count.rank(); ++axis) {
    const std::int64_t reach = (slab.span[axis] - 1) * job.source.window.step[axis];
    count *= static_cast<double>(ceil_div(reach, job.source.grid.chunks[axis]) + 1);
  }
  return count;
}

}  // namespace

PlanResult plan_tiles(const Job& job, const Resources& resources) {
  return search(job, resources, basic_demand(job, resources), nullptr);
}

PlanResult plan_spill(const Job& job, const Resources& resources) {
  Choices choices;
  for (int axis = 0; axis < job.count.rank(); ++axis) {
    choices.push_back(axis_choices(job, axis, source_grain(job), INT64_MAX));
  }
  const auto decode_cost = [&](const Shaped& slab) {
    return slab.decoded * (job.source.codec.decode_cost + kScratchByteCost +
                           (job.source.remote ? kNetworkByteCost : 0)) +
           slab.visits * kVisitCost + slab.tiles * 50 * kTileCost;
  };
  const Shaped slab =
      combine(job, choices, descend(choices, [&](const Dims& picks) {
                const Shaped tried = combine(job, choices, picks);
                const double size = slab_size(job, tried);
                const double open = tried.splits_objects && job.goal == Job::Goal::write
                                        ? tried.objects * (job.merges ? 2 : 1)
                                        : 0;
                if (size > static_cast<double>(resources.scratch) ||
                    open > static_cast<double>(resources.open_files) / 4 ||
                    open * open_object_size(job) + slab_chunks(job, tried) >
                        static_cast<double>(resources.memory) / 4) {
                  return kNever;
                }
                // Twice the scratch must save a tenth of the work.
                return decode_cost(tried) * std::pow(std::max(size, 64.0 * kMiB) / kMiB, 0.14);
              }));
  if (slab_size(job, slab) > static_cast<double>(resources.scratch)) return {.minimum = kNever};

  const ReadPlan filling = plan_reading(job.source, slab.span, job.value_size);
  Demand demand = basic_demand(job, resources);
  add_reading(job, job.source, filling, slab.visits, demand);
  demand.fixed += slab_chunks(job, slab);
  Job second = job;
  const auto chunk = static_cast<std::size_t>(job.source.grid.chunks.product()) * job.value_size;
  second.source = {.grid = job.source.grid,
                   .window = job.source.window,
                   .codec = raw_codec()->traits(chunk),
                   .stored = true};
  // It is read through the buffer that the source's compressed bytes went through.
  second.source.codec.scan_memory -=
      std::min(second.source.codec.scan_memory, job.source.codec.scan_memory);
  second.source.grid.shards = second.source.grid.chunks;
  second.source.grid.slots_along = Dims(job.count.rank(), 1);
  PlanResult planned = search(second, resources, demand, &slab);
  if (!planned.schedule) return planned;

  Schedule& schedule = *planned.schedule;
  schedule.method = Schedule::Method::spill;
  schedule.slab = slab.extent;
  schedule.spilled = schedule.source;
  schedule.source = filling;
  schedule.scratch = static_cast<std::uint64_t>(slab_size(job, slab));
  schedule.bytes_decoded = slab.decoded;
  schedule.read_requests = count_requests(job, slab);
  schedule.cost += decode_cost(slab) / schedule.concurrency.workers;
  return planned;
}

}  // namespace headrace
