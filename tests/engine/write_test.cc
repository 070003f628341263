// The planner seldom picks an odd schedule for a small array, so these tests make up their own.
#include "engine/write.h"

#include <gmock/gmock.h>

#include "engine/compare.h"
#include "engine/selected_region.h"
#include "engine/source/object_listing.h"
#include "node/array_state.h"
#include "plan/steps.h"
#include "support/arrays.h"

namespace headrace {
namespace {

// A box of whole chunks that lies within a shard or consists of whole shards, up to `max_size`.
Dims random_cell(Rng& rng, const Grid& grid, const Dims* max_size) {
  return each_axis(grid.rank(), [&](int axis) {
    const std::int64_t cell = rng.one_in(2)
                                  ? grid.chunks[axis] * rng.between(1, grid.slots_along[axis])
                                  : grid.shards[axis] * rng.between(1, 3);
    return max_size == nullptr ? cell : std::min(cell, (*max_size)[axis]);
  });
}

ReadPlan random_read_plan(Rng& rng, const Grid& grid) {
  const Dims step = each_axis(grid.rank(), [&](int axis) {
    return rng.one_in(4) ? grid.chunks[axis] / 2 + 1
                         : grid.chunks[axis] * rng.between(1, grid.slots_along[axis]);
  });
  return {.steps = {grid.shards, covering(step, grid.chunks), step},
          .shares_objects = !rng.one_in(4),
          .fetch_size = rng.pick<std::size_t>({100, 2000, 100'000})};
}

Schedule random_schedule(Rng& rng, const Grid& source, const Grid& target) {
  Schedule schedule = {.method = rng.one_in(3) ? Schedule::Method::spill : Schedule::Method::tiles};
  schedule.slab = random_cell(rng, target, nullptr);
  schedule.tile = random_cell(rng, target, &schedule.slab);
  schedule.tile_chunks = schedule.tile.product() / target.chunks.product();
  const Dims step = random_cell(rng, target, nullptr);
  schedule.chunk_steps = {covering(step, target.shards), step};
  schedule.source = random_read_plan(rng, source);
  schedule.spilled = random_read_plan(rng, source);
  schedule.target = random_read_plan(rng, target);
  const auto few = [&] { return static_cast<int>(rng.between(1, 4)); };
  schedule.concurrency = {.workers = few(),
                          .slots = few(),
                          .lanes = few(),
                          .requests = few(),
                          .read_ahead_threads = few(),
                          .read_ahead_steps = 4 * few(),
                          .backlog = few(),
                          .cached = few()};
  return schedule;
}

TEST(WriteRegion, GivesTheModelsValuesAndWritesEachObjectOnceUnderAnySchedule) {
  for (int seed = 0; seed < 300; ++seed) {
    SCOPED_TRACE(seed);
    Rng rng(seed);
    const DataType type = random_type(rng);
    const auto fill = [&] {
      return rng.one_in(3) ? rng.bytes(type.size, 3) : std::vector<std::byte>();
    };
    const Shape shape = random_shape(rng, static_cast<int>(rng.between(1, 3)), 3000);
    const auto source_store = std::make_shared<SimulatedStore>(rng.one_in(3));
    const Array from = create_in(source_store, {shape, type, random_layout(rng, shape), fill()});
    const Selection taken = random_selection(rng, shape, false);
    const DenseArray values = write_random_parts(rng, from).select(taken);

    Shape larger;
    Selection placed;
    bool strided = false;
    for (const std::int64_t extent : values.shape) {
      const std::int64_t start = rng.one_in(2) ? 0 : rng.between(0, 9);
      const std::int64_t step = rng.one_in(10) ? rng.between(2, 5) : 1;
      strided |= step > 1;
      placed.emplace_back(Slice{start, start + (extent - 1) * step + 1, step});
      larger.push_back(start + (extent - 1) * step + 1 + (rng.one_in(2) ? 0 : rng.between(0, 9)));
    }
    const auto store = std::make_shared<SimulatedStore>(rng.one_in(3));
    const Array to = create_in(store, {larger, type, random_layout(rng, larger), fill()});
    DenseArray model = write_random_parts(rng, to);
    model.assign(placed, values);
    store->take_commits();

    RunOptions run;
    run.sync = rng.one_in(2);
    Call call(run);
    if (seed % 2 == 0) simulate_cold_cache(call);
    JobGroup jobs(call, "test");
    const ArrayRegion source_region = SelectedRegion(from.state().region(), taken).region;
    const ArrayRegion region = SelectedRegion(to.state().region(), placed).region;
    const Occupancy stored =
        rng.one_in(4) ? Occupancy() : list_objects(source_region, false, 0, call).occupancy;
    const Occupancy old =
        rng.one_in(2) ? Occupancy() : list_objects(region, false, 0, call).occupancy;
    const WriteTarget target = {.region = region, .occupancy = old};
    const Schedule schedule = random_schedule(rng, source_region.grid, region.grid);
    Executor executor(write_job(source_region.desc(), target), schedule, jobs, "test");
    StoredSource source(source_region, stored, schedule.source, schedule.concurrency.cached, call);
    write_region(source, {from.state().metadata.fill}, target, executor);

    ASSERT_TRUE(read_all(to) == model);
    ASSERT_THAT(store->take_commits(), testing::Each(testing::Pair(testing::_, 1)));
    if (strided) continue;

    // The same schedule must find the two equal, and then find one changed value.
    std::vector<Shape> differences;
    const auto compare = [&] {
      const Occupancy unknown;
      StoredSource written(region, unknown, schedule.target, schedule.concurrency.cached, call);
      compare_region(
          source, from.state().metadata.fill.value(), written,
          [&](std::int64_t /*object*/, const Dims& where) {
            differences.push_back(where.to_shape());
          },
          executor);
    };
    compare();
    const Dims where = unravel(rng.between(0, region.count.product() - 1), region.count);
    Selection point;
    for (int axis = 0; axis < where.rank(); ++axis)
      point.emplace_back(region.window.position(axis, where[axis]));
    DenseArray changed = model.select(point);
    changed.bytes.back() = changed.bytes.back() == std::byte{0} ? std::byte{1} : std::byte{0};
    to.write(point, changed.view());
    compare();
    ASSERT_THAT(differences, testing::ElementsAre(where.to_shape()));
  }
}

}  // namespace
}  // namespace headrace
