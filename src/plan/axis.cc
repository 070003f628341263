#include "plan/axis.h"

#include <cmath>
#include <numeric>
#include <set>

namespace headrace {
namespace {

// Only this many tiles along an axis are measured, to keep planning fast. The pattern in which
// tiles overlap source chunks soon repeats or evens out.
constexpr int kSampledTiles = 48;

// How many cells of this size the job spans along an axis of the target.
std::int64_t cells_along(const Job& job, int axis, std::int64_t size) {
  const Window& window = job.target.window;
  return window.position(axis, job.count[axis] - 1) / size - window.start[axis] / size + 1;
}

}  // namespace

double grain_extent(const Job& job, int axis, std::size_t grain) {
  const Grid& grid = job.source.grid;
  const double values = static_cast<double>(grain) / static_cast<double>(job.value_size);
  return std::clamp(values / static_cast<double>(grid.strides[axis]), 1.0,
                    static_cast<double>(grid.chunks[axis]));
}

AxisChoice measure_axis(const Job& job, int axis, std::size_t grain, std::int64_t extent) {
  const Window& to = job.target.window;
  const Window& from = job.source.window;
  const std::int64_t count = job.count[axis];
  const std::int64_t shard = job.target.grid.shards[axis];
  const std::int64_t target_chunk = job.target.grid.chunks[axis];
  const std::int64_t chunk = job.source.grid.chunks[axis];
  const double cell = grain_extent(job, axis, grain);
  // Unless this axis holds a whole number of grains, their boundaries are at a different place in
  // every row or plane.
  const std::int64_t run = chunk * job.source.grid.strides[axis];
  const bool grains_drift =
      cell > 1 && run < job.source.grid.chunks.product() && run * job.value_size % grain != 0;

  AxisChoice choice = {
      .extent = extent,
      .chunks = std::min(extent / target_chunk, cells_along(job, axis, target_chunk)),
      .objects = std::min(ceil_div(extent, shard), cells_along(job, axis, shard)),
      .span = std::min(ceil_div(extent, to.step[axis]), count)};
  std::int64_t j = 0;
  for (; j < count && choice.tiles < kSampledTiles; ++choice.tiles) {
    const std::int64_t position = to.position(axis, j);
    const std::int64_t group = std::max(extent, shard);
    const std::int64_t corner = position / group * group;
    const std::int64_t stop = corner + std::min(((position - corner) / extent + 1) * extent, group);
    const std::int64_t end = std::min(count, to.first_from(axis, stop));
    choice.splits_objects |= end < count && to.position(axis, end) < corner + group;

    const std::int64_t first = from.position(axis, j);
    const std::int64_t last = from.position(axis, end - 1);
    const auto visits = static_cast<double>(std::min(last / chunk - first / chunk + 1, end - j));
    // The values that are decoded only because they share a grain with the tile's first or last.
    const double before = std::fmod(static_cast<double>(first % chunk), cell);
    const auto used = static_cast<double>(last % chunk + 1);
    const double after = std::min(std::ceil(used / cell) * cell, static_cast<double>(chunk)) - used;
    const double decoded =
        static_cast<double>(last - first + 1) + (grains_drift ? cell : before + after);
    choice.visits += visits;
    choice.decoded +=
        std::min({decoded, visits * static_cast<double>(chunk),
                  static_cast<double>(end - j) * std::ceil(cell) * (grains_drift ? 2 : 1)});
    j = end;
  }
  choice.splits_objects |= j < count && extent < shard;
  const double scale = static_cast<double>(count) / static_cast<double>(j);
  choice.tiles *= scale;
  choice.visits *= scale;
  choice.decoded *= scale;
  return choice;
}

std::vector<AxisChoice> axis_choices(const Job& job, int axis, std::size_t grain,
                                     std::int64_t limit) {
  const std::int64_t chunk = job.target.grid.chunks[axis];
  const std::int64_t shard = job.target.grid.shards[axis];
  // Tiles count from the array's corner, so one that takes in the whole job must reach its end.
  const std::int64_t whole = job.target.window.position(axis, job.count[axis] - 1) + 1;
  const std::int64_t spanned = cells_along(job, axis, chunk) * chunk;
  std::set<std::int64_t> extents;
  const auto add = [&](std::int64_t wanted) {
    wanted = wanted >= spanned ? whole : std::max(wanted, std::int64_t{1});
    extents.insert(std::min(round_up(wanted, wanted > shard ? shard : chunk), limit));
  };
  const auto add_doublings = [&](std::int64_t wanted) {
    // No tile that is a million times longer would fit in memory.
    for (int i = 0; i < 20 && wanted < spanned; ++i, wanted *= 2) add(wanted);
  };
  // The candidates are one chunk, the whole job, doublings of a chunk and of a shard, and the
  // extents that line up with the source's grains and chunks.
  extents.insert(chunk);
  if (spanned > chunk) {
    add(spanned);
    add_doublings(chunk);
    add_doublings(shard);
    const double scale = static_cast<double>(job.target.window.step[axis]) /
                         static_cast<double>(job.source.window.step[axis]);
    for (const double cell :
         {grain_extent(job, axis, grain), static_cast<double>(job.source.grid.chunks[axis])}) {
      const auto unit = static_cast<std::int64_t>(
          std::clamp(std::ceil(cell * scale), 1.0, static_cast<double>(spanned)));
      for (const int parts : {1, 2, 3, 4}) add(ceil_div<std::int64_t>(unit, parts));
      if (unit / std::gcd(unit, chunk) <= spanned / chunk) add(std::lcm(unit, chunk));
    }
  }
  std::vector<AxisChoice> choices;
  choices.reserve(extents.size());
  for (const std::int64_t extent : extents)
    choices.push_back(measure_axis(job, axis, grain, extent));
  return choices;
}

}  // namespace headrace
