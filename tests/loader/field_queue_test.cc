// The queues make progress whatever the plan, and in whatever order the work ends.
#include <gmock/gmock.h>

#include "loader/cell_queue.h"
#include "loader/sample_queue.h"
#include "support/rng.h"

namespace headrace::loading {
namespace {

// Each read writes the corner of its box into its slot, and each delivery checks what it finds.
void drain_queue(FieldQueue& queue, const StoreCatalog& catalog, const Shape& expected, Rng& rng) {
  const StoreCatalog::Field& field = catalog.fields()[0];
  const auto id_of = [](const std::int64_t* corner) { return corner[0] * 100 + corner[1]; };
  const std::int64_t size = std::ssize(expected);
  std::vector<SlotRead> reads;
  Shape found(size, -1);
  for (std::int64_t open = 0, done = 0, turns = 0; done < size; ++turns) {
    ASSERT_LT(turns, 100'000);
    if (done == open) queue.open_until(open = std::min(open + rng.between(1, 9), size));
    if (auto read = rng.one_in(2) ? queue.next_read() : std::nullopt) {
      for (std::byte* slot : read->slots) store(slot, std::int64_t{-1});
      reads.insert(reads.begin() + rng.between(0, std::ssize(reads)), std::move(*read));
    } else if (!reads.empty() && rng.one_in(2)) {
      const SlotRead& ended = reads.back();
      for (std::size_t i = 0; i < ended.slots.size(); ++i)
        store(ended.slots[i], id_of(&ended.corners[3 * i]));
      queue.finish_read(ended);
      reads.pop_back();
    } else {
      const std::vector<StagedSample> samples = queue.next_delivery(rng.between(1, 4));
      for (const StagedSample& staged : samples) {
        const Box box = field.layout.box(0, catalog.samples().position(0, staged.sample));
        found[staged.position] = staged.sample;
        if (staged.slot != nullptr) {
          ASSERT_EQ(load<std::int64_t>(staged.slot), id_of(box.lo.begin()));
          continue;
        }
        auto slot = staged.cells.begin();
        field.cells->for_each_cell(0, box, [&](std::int64_t cell) {
          EXPECT_EQ(load<std::int64_t>(*slot++), id_of(field.cells->box_of(cell).lo.begin()));
        });
      }
      queue.finish_delivery(samples);
      done += std::ssize(samples);
    }
  }
  ASSERT_EQ(found, expected);
}

TEST(FieldQueue, NeverStallsOrGivesOutASlotTwice) {
  const Array array =
      Array::create("memory://field-queue",
                    {.shape = {11, 8, 2}, .layout = {.chunks = Shape{4, 3, 2}}, .overwrite = true});
  for (int seed = 0; seed < 400; ++seed) {
    SCOPED_TRACE(seed);
    Rng rng(seed);
    Call call;
    LoaderOptions options = {.fields = {{.name = "data", .patch_axes = Shape{0, 1}}},
                             .patch = {3, 2},
                             .stride = {1},
                             .shuffle = static_cast<Shuffle>(seed % 3)};
    if (options.shuffle == Shuffle::window) options.window = rng.between(1, 40);
    const StoreCatalog catalog({std::vector{array}}, options, call);
    const SampleOrder order(catalog, std::make_shared<SelectedSamples>(catalog, SampleSelection()),
                            options.shuffle, seed, RankShare::whole(63, 1), call);
    const SampleOrder::Cursor cursor(order, 0, call);
    Shape expected(63);
    std::ranges::generate(expected, [copy = cursor]() mutable { return copy.next(); });

    const bool cells = seed % 2 == 0;
    FieldPlan plan = {.slots = rng.between(cells ? 4 : 1, cells ? 9 : 30), .slot_size = 8};
    plan.early_slots = rng.between(0, plan.slots - 1);
    plan.lookahead = rng.between(0, 70);
    plan.horizon = plan.lookahead + rng.between(0, 9);
    plan.fits_whole_groups = rng.one_in(2);
    Budget budget;
    MemoryReservation reservation(budget, kMiB, kMiB, call);
    const StoreCatalog::Field& field = catalog.fields()[0];
    CellQueue of_cells(catalog.samples(), field, plan, cursor, 0, 63, reservation);
    SampleQueue of_samples(catalog.samples(), field, plan, cursor, 0, 63, reservation);
    drain_queue(cells ? static_cast<FieldQueue&>(of_cells) : of_samples, catalog, expected, rng);
  }
}

TEST(BeladyCache, HasTheFewestMissesOnTheTextbookSequence) {
  // With three slots, first in first out misses 15 times, and least recently used 12 times.
  BeladyCache cache(3);
  for (const int item : {7, 0, 1, 2, 0, 3, 0, 4, 2, 3, 0, 3, 2, 1, 2, 0, 1, 7, 0, 1})
    cache.announce(item);
  int misses = 0;
  while (cache.pending() > 0) {
    const BeladyCache::Use use = cache.acquire().value();
    misses += use.is_miss ? 1 : 0;
    cache.release(use.slot);
  }
  EXPECT_EQ(misses, 9);
}

}  // namespace
}  // namespace headrace::loading
