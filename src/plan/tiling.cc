#include "plan/tiling.h"

#include <cmath>
#include <limits>

#include "plan/axis.h"
#include "plan/concurrency.h"
#include "plan/steps.h"

namespace headrace {
namespace {

// The cost model. Costs are rough nanoseconds, as in CodecTraits. They are orders of magnitude, and
// only their proportions matter.

// Starting a tile and scheduling its phases. It keeps tiles from being needlessly small.
constexpr double kTileCost = 20'000;
// Starting a slab costs as much as this many tiles, because all workers must finish before it is
// filled, and again before it is read.
constexpr double kTilesPerSlabCost = 50;
// Finding and opening a local source chunk, once for each tile that touches it.
constexpr double kVisitCost = 4'000;
// The same for a remote chunk: the CPU time of an HTTP request.
constexpr double kRequestCost = 200'000;
// The latency of a request to an object store. Concurrent requests overlap it.
constexpr double kRoundTrip = 30'000'000;
// Moving one byte: 1 GB/s for the network and for scratch disk, and 10 GB/s into a tile.
constexpr double kNetworkByteCost = 1.0;
constexpr double kScratchByteCost = 1.0;
constexpr double kPlaceByteCost = 0.1;
// Added for each byte and each doubling of a tile beyond 1 MiB, about the size of a core's cache.
// The larger a tile is, the more of it goes out to main memory and must be read back.
constexpr double kCacheMissByteCost = 0.02;
// The slowdown that workers approach when many share one tile, apart from their wait for its last
// step. It makes a tile for each worker preferable where memory allows.
constexpr double kSharedTilePenalty = 0.1;
// A slab's cost is multiplied by its size to this power. 2^0.14 is 1.1, so twice the scratch space
// must save a tenth of the work. Slabs up to kFreeSlabSize all count as equally small.
constexpr double kSlabSizeExponent = 0.14;
constexpr double kFreeSlabSize = 64.0 * kMiB;

// The smallest useful read of a remote chunk: another request costs about as much as fetching this
// many more bytes.
constexpr std::size_t kRemoteGrain = 512 * kKiB;
// Small target chunks are encoded in steps of about this many bytes. Larger steps cost less to
// schedule, and smaller ones let more workers share a tile.
constexpr double kChunkStep = 512 * kKiB;
// A shape replaces the best one only if its cost is below this fraction of the best cost. So the
// search does not chase gains that are far below the model's accuracy.
constexpr double kMinImprovement = 0.999;
// Trying pairs of axes takes much longer than trying single ones. It is done only for a job that is
// estimated to take at least this long, 50 ms.
constexpr double kLongJob = 50'000'000;
// The cost of a shape that does not fit.
constexpr double kInfeasible = std::numeric_limits<double>::infinity();

// The candidates for each axis. A shape is given by its `picks`: an index into each axis's list.
using Choices = std::vector<std::vector<AxisChoice>>;

std::size_t source_grain(const Job& job) {
  const ArrayDesc& source = job.source;
  const auto chunk = static_cast<std::size_t>(source.grid.chunks.product()) * job.value_size;
  return std::min(chunk,
                  source.remote ? std::max(source.codec.grain, kRemoteGrain) : source.codec.grain);
}

// A tile or a slab. Each count is the product of those in the AxisChoice of each axis.
struct TileShape {
  Dims extent;
  Dims span;
  double chunks = 1;
  double objects = 1;
  bool splits_objects = false;
  double tiles = 1;
  double visits = 1;
  double decoded = 0;  // In bytes.
};

TileShape combine(const Job& job, const Choices& choices, const Dims& picks) {
  TileShape shape = {.decoded = static_cast<double>(job.value_size)};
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

// Returns the picks of a local minimum of `cost`, starting from the smallest shape. Each round
// tries every change of one axis, and moves to the best. If none helps, it tries changes of two
// axes, which can trade one extent for another when memory is full.
Dims coordinate_descent(const Choices& choices, FunctionRef<double(const Dims&)> cost) {
  const int rank = static_cast<int>(choices.size());
  Dims best(rank, 0);
  double best_cost = cost(best);
  const auto try_axis = [&](Dims picks, int axis) {
    for (picks[axis] = 0; picks[axis] < std::ssize(choices[axis]); ++picks[axis]) {
      if (picks == best) continue;
      if (const double found = cost(picks); found < best_cost * kMinImprovement) {
        best_cost = found;
        best = picks;
      }
    }
  };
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
    if (best == from && (pairs || best_cost < kLongJob)) return best;
    pairs = best == from;
  }
}

// The time spent waiting for a remote store. Requests overlap their latency, but share the
// bandwidth.
double fetch_time(const ArrayDesc& desc, double requests, double bytes,
                  const Concurrency& concurrency) {
  return desc.remote ? requests * kRoundTrip / concurrency.requests + bytes * kNetworkByteCost : 0;
}

// Reading less than half of a chunk is counted as two requests: one for the chunk's table of
// blocks, and one for the blocks.
double count_requests(const Job& job, const TileShape& shape) {
  const double chunk = static_cast<double>(job.source.grid.chunks.product() * job.value_size);
  return job.source.stored ? shape.visits * (shape.decoded < 0.5 * shape.visits * chunk ? 2 : 1)
                           : 0;
}

// The schedule and the estimated cost for one tile shape, or only its minimum if it does not fit.
// If the tiles are read from a spill, `slab` is its shape and `demand` includes filling it.
PlanResult plan_with_tile(const Job& job, const Resources& resources, ResourceDemand demand,
                          const TileShape& tile, const TileShape* slab) {
  const ArrayDesc& target = job.target;
  const bool compares = job.goal == Job::Goal::compare;
  const double chunk = static_cast<double>(target.grid.chunks.product()) *
                       (static_cast<double>(job.value_size) + job.source.characters);
  const double tile_size = tile.chunks * chunk;
  Schedule schedule = {.method = Schedule::Method::tiles, .tile = tile.extent};
  if (tile_size > static_cast<double>(resources.memory) && tile.chunks > 1)
    return {.minimum = tile_size};

  schedule.source = plan_reading(job.source, tile.span, job.value_size);
  add_read_demand(job, job.source, schedule.source, tile.visits, demand);
  if (compares) {
    schedule.target = plan_reading(target, tile.span, job.value_size);
    add_read_demand(job, target, schedule.target, tile.tiles * tile.chunks, demand);
  }
  const double tile_buffers = compares ? 2 : 1;
  demand.slot.each.buffers =
      tile_buffers * static_cast<double>(Buffer::footprint(static_cast<std::size_t>(tile_size)));
  // A byte of state for each chunk, and the tile's own bookkeeping.
  demand.slot.each.overhead = tile_buffers * tile.chunks + 16 * kKiB;
  demand.slot.max_useful = std::min(demand.slot.max_useful, std::ceil(tile.tiles));
  if (!compares) {
    // An object is open from its first chunk to its last, and in a merge from the tile's start.
    demand.lane_files = (tile.splits_objects ? tile.objects : 0) +
                        (slab != nullptr && slab->splits_objects ? slab->objects : 0);
    if (job.merges) {
      // Both the old and the new version of each object are open.
      demand.slot_files = 2 * tile.objects;
      demand.lane_files *= 2;
    } else {
      demand.slot_files = tile.splits_objects ? tile.objects : 1;
    }
    demand.lane_files *= job.real_objects_per_object;
    demand.slot_files *= job.real_objects_per_object;
    demand.lane.each.overhead = demand.lane_files * open_object_memory(job);
    demand.slot.each.overhead += demand.slot_files * open_object_memory(job);
    demand.worker.each.overhead += open_object_memory(job);
  }

  const Concurrency concurrency = allocate_concurrency(demand, resources);
  if (concurrency.workers == 0) return {.minimum = demand.minimum().total()};

  const double bytes = tile.tiles * tile_size;
  const double tile_memory = tile_buffers * tile_size;
  const double cache_cost = kCacheMissByteCost * std::max(std::log2(tile_memory / kMiB), 0.0);
  const double tile_cost = target.variable ? 0 : tile.tiles * kTileCost;
  const double visit_cost = job.source.remote ? kRequestCost : kVisitCost;
  const double target_codec_cost = compares ? target.codec.decode_cost : target.codec.encode_cost;
  const double byte_cost = kPlaceByteCost + cache_cost + target_codec_cost;
  const auto job_bytes = static_cast<double>(job.count.product() * job.value_size);
  // The CPU time, summed over all workers.
  const double work = tile.decoded * job.source.codec.decode_cost + tile_cost +
                      tile.visits * visit_cost + job_bytes * byte_cost;
  // Workers that share a tile wait for one another at the end of each of its phases.
  const double steps = std::max(std::min(tile.chunks, tile_size / kChunkStep), 1.0);
  const double workers_per_tile =
      std::min(static_cast<double>(concurrency.workers) / concurrency.slots, steps);
  const double speedup =
      concurrency.slots * workers_per_tile /
      (1 + (workers_per_tile - 1) * (kSharedTilePenalty / workers_per_tile + 1 / steps));
  // The length of strings is only an estimate, so a tile of strings grows only if that saves much.
  const double string_penalty = target.variable ? std::sqrt(tile.chunks) : 1;
  schedule.read_requests = count_requests(job, tile);
  schedule.bytes_decoded = job.source.stored ? tile.decoded : 0;
  schedule.cost = string_penalty * work / speedup +
                  fetch_time(job.source, schedule.read_requests, tile.decoded, concurrency) +
                  (compares ? fetch_time(target, tile.tiles * tile.chunks, bytes, concurrency) : 0);
  if (slab != nullptr && demand.request.max_useful > 0)
    schedule.cost += slab->visits * kRoundTrip / concurrency.requests;
  schedule.tile_chunks = static_cast<std::int64_t>(tile.chunks);
  schedule.concurrency = concurrency;
  return {std::move(schedule), demand.minimum().total()};
}

// Finds the best tile. It is no larger than `slab`, unless that is null.
PlanResult search_tiles(const Job& job, const Resources& resources, const ResourceDemand& demand,
                        const TileShape* slab) {
  const int rank = job.count.rank();
  Choices choices;
  for (int axis = 0; axis < rank; ++axis) {
    choices.push_back(axis_choices(job, axis, source_grain(job),
                                   slab != nullptr ? slab->extent[axis] : INT64_MAX));
  }
  const auto evaluated = [&](const Dims& picks) {
    return plan_with_tile(job, resources, demand, combine(job, choices, picks), slab);
  };
  // The minimum is the smallest tile's, so that it is the same under every limit.
  PlanResult planned = evaluated(Dims(rank, 0));
  if (!planned.schedule) return planned;
  const Dims picks = coordinate_descent(choices, [&](const Dims& tried) {
    const auto schedule = evaluated(tried).schedule;
    return schedule ? schedule->cost : kInfeasible;
  });
  Schedule schedule = evaluated(picks).schedule.value_or(*planned.schedule);
  const Dims step = group_chunks(job.target, combine(job, choices, picks).span, job.value_size,
                                 kChunkStep, /*beyond_shards=*/true);
  schedule.chunk_steps = {covering(step, job.target.grid.shards), step};
  planned.schedule = std::move(schedule);
  return planned;
}

// The scratch space for the largest slab: its share of all the bytes that are decoded.
double slab_size(const Job& job, const TileShape& slab) {
  return slab.decoded * static_cast<double>(slab.span.product()) /
         static_cast<double>(job.count.product());
}

// The most source chunks that a slab touches.
double slab_chunks(const Job& job, const TileShape& slab) {
  double count = 1;
  for (int axis = 0; axis < job.count.rank(); ++axis) {
    const std::int64_t array_extent = (slab.span[axis] - 1) * job.source.window.step[axis];
    count *= static_cast<double>(ceil_div(array_extent, job.source.grid.chunks[axis]) + 1);
  }
  return count;
}

}  // namespace

PlanResult plan_tiles(const Job& job, const Resources& resources) {
  return search_tiles(job, resources, base_demand(job, resources), /*slab=*/nullptr);
}

PlanResult plan_spill(const Job& job, const Resources& resources) {
  Choices choices;
  for (int axis = 0; axis < job.count.rank(); ++axis) {
    choices.push_back(axis_choices(job, axis, source_grain(job), INT64_MAX));
  }
  const auto decode_cost = [&](const TileShape& slab) {
    return slab.decoded * (job.source.codec.decode_cost + kScratchByteCost +
                           (job.source.remote ? kNetworkByteCost : 0)) +
           slab.visits * kVisitCost + slab.tiles * kTilesPerSlabCost * kTileCost;
  };
  const auto slab_cost = [&](const Dims& picks) {
    const TileShape tried = combine(job, choices, picks);
    const double size = slab_size(job, tried);
    // Target objects that a slab leaves unfinished stay open. They may take a quarter of the files
    // and of the memory, and the rest is for the tiles.
    const bool leaves_objects_open = tried.splits_objects && job.goal == Job::Goal::write;
    const double files_per_object = job.merges ? 2 : 1;
    const double open = leaves_objects_open ? tried.objects * files_per_object : 0;
    if (size > static_cast<double>(resources.scratch) ||
        open > static_cast<double>(resources.open_files) / 4 ||
        open * open_object_memory(job) + slab_chunks(job, tried) >
            static_cast<double>(resources.memory) / 4) {
      return kInfeasible;
    }
    return decode_cost(tried) * std::pow(std::max(size, kFreeSlabSize) / kMiB, kSlabSizeExponent);
  };
  const TileShape slab = combine(job, choices, coordinate_descent(choices, slab_cost));
  if (slab_size(job, slab) > static_cast<double>(resources.scratch))
    return {.minimum = kInfeasible};

  const ReadPlan slab_reading = plan_reading(job.source, slab.span, job.value_size);
  ResourceDemand demand = base_demand(job, resources);
  add_read_demand(job, job.source, slab_reading, slab.visits, demand);
  demand.fixed += slab_chunks(job, slab);
  // A spill joins byte planes in the write buffer.
  if (!has_write_buffer(job)) demand.worker.each.buffers += kWriteBatch;
  // The tiles are planned as a job whose source is the scratch file.
  Job from_scratch = job;
  from_scratch.source = spilled_desc(job.source, job.value_size);
  // The scratch file is read through the buffer that is already counted for the source.
  from_scratch.source.codec.scan_memory -=
      std::min(from_scratch.source.codec.scan_memory, job.source.codec.scan_memory);
  PlanResult planned = search_tiles(from_scratch, resources, demand, &slab);
  if (!planned.schedule) return planned;

  Schedule& schedule = *planned.schedule;
  schedule.method = Schedule::Method::spill;
  schedule.slab = slab.extent;
  schedule.spilled = schedule.source;
  schedule.source = slab_reading;
  schedule.scratch = static_cast<std::uint64_t>(slab_size(job, slab));
  schedule.bytes_decoded = slab.decoded;
  schedule.read_requests = count_requests(job, slab);
  schedule.cost += decode_cost(slab) / schedule.concurrency.workers;
  return planned;
}

}  // namespace headrace
