#include "headrace/stream.h"

#include <thread>

#include "format/node.h"
#include "stream/level_writer.h"
#include "support/arrays.h"
#include "support/temporary_folder.h"
#include "support/throws.h"

namespace headrace::streaming {
namespace {

const Shape kFrameShape = {6, 10};
const Layout kDeepShards = {
    .chunks = Shape{2, 4, 4}, .shards = Shape{6, 8, 8}, .codec = "blosc-lz4:5"};

View frames_of(const DenseArray& all, std::int64_t first, std::int64_t count) {
  View view = all.view();
  view.data = static_cast<const std::byte*>(view.data) + first * 6 * 10 * 2;
  view.shape[0] = count;
  return view;
}

void expect_first_frames(const Array& array, const DenseArray& all) {
  const DenseArray found = read_all(array);
  ASSERT_LE(found.bytes.size(), all.bytes.size());
  EXPECT_TRUE(std::equal(found.bytes.begin(), found.bytes.end(), all.bytes.begin()));
}

std::string metadata_of(std::int64_t frame) { return fmt::format(R"({{"n": {}}})", frame); }

void expect_metadata(Store& store, std::int64_t frames) {
  Call call;
  const auto entries = read_frame_metadata(store, frames, call);
  for (std::int64_t frame = 0; frame < frames; ++frame)
    EXPECT_EQ(entries[frame], metadata_of(frame));
}

// Streams the rest of `all` into a store of any kind, with a flush after every five frames.
void record_into(const std::shared_ptr<Store>& store, const DenseArray& all,
                 FrameCounters& counters) {
  Call call;
  Budget budget;
  MemoryReservation reservation(budget, 2 * kGiB, kGiB, call, "a stream");
  SpareMemory spare(reservation, kGiB);
  FrameMetadataLog log(*store, kStreamStaging, true);
  LevelWriter writer(LevelStartState::for_existing_arrays(
                         LevelArrays(store, {""}, 1), read_metadata(*store, call).value(),
                         AxisOrder({.frame_axes = 2}, DimensionNames(3)), call),
                     {.layer_buffers = 3, .workers = 2, .max_pending_commits = 2}, true, counters,
                     &log, spare, call, call);
  const auto poll = [] {};
  DeadlineWaiter waiter = {poll};
  EncodePipeline& pipeline = writer.pipeline();
  while (writer.frames() < all.shape[0]) {
    ASSERT_GT(pipeline.wait_for_capacity(waiter), 0);
    const View frame = frames_of(all, writer.frames(), 1);
    log.add(writer.frames(), metadata_of(writer.frames()));
    pipeline.put(
        {packed_view(static_cast<const std::byte*>(frame.data), Dims(frame.shape), kUint16)}, 1);
    if (writer.frames() % 5 != 0) continue;
    pipeline.start_flush(LayerWrite::Kind::flush, false, waiter);
    pipeline.wait_until_published(waiter);
    EXPECT_EQ(counters.safe, writer.frames());
  }
  writer.start_last_flush(waiter);
  pipeline.wait_until_published(waiter);
  writer.finish();
}

TEST(Stream, LosesNoSafeFrameOrItsMetadataWhicheverOperationFails) {
  const DenseArray all = noise({13, 6, 10});
  Rng rng(7);
  for (const bool remote : {false, true}) {
    for (const Layout& layout : {kDeepShards, Layout{.format = "n5", .chunks = Shape{3, 6, 6}}}) {
      for (std::int64_t operation = 0;; operation += rng.between(1, 5)) {
        SCOPED_TRACE(testing::Message() << remote << layout.format << " at " << operation);
        const auto faults = std::make_shared<FaultInjector>();
        const auto store = std::make_shared<SimulatedStore>(remote, faults);
        create_in(store, {.shape = {0, 6, 10}, .type = kUint16, .layout = layout});
        store->sync_all();
        faults->inject(operation,
                       rng.pick({FaultInjector::Kind::error, FaultInjector::Kind::crash}));
        FrameCounters counters;
        try {
          record_into(store, all, counters);
        } catch (const Error&) {
          EXPECT_TRUE(faults->triggered());
        }
        if (!faults->triggered()) break;
        faults->disarm();
        store->lose_power(rng);
        EXPECT_GE(open_in(store).shape()[0], counters.safe);
        expect_first_frames(open_in(store), all);
        expect_metadata(*store, open_in(store).shape()[0]);

        record_into(store, all, counters);
        EXPECT_EQ(read_all(open_in(store)).bytes, all.bytes);
        expect_metadata(*store, all.shape[0]);
        EXPECT_THAT(store->keys(), testing::Each(testing::Not(testing::StartsWith("."))));
      }
    }
  }
}

TEST(Stream, TakesAppendsFlushesAndQuestionsFromDifferentThreads) {
  const TemporaryFolder folder;
  const DenseArray all = noise({200, 6, 10});
  RunOptions run;
  run.threads = 3;
  run.sync = false;
  Stream stream(folder / "cam",
                {.frame_shape = kFrameShape,
                 .type = kUint16,
                 .layout = kDeepShards,
                 .dims = {"z", "y", "x"},
                 .pyramid = Pyramid{.levels = 2}},
                run);
  std::thread flusher([&] {
    for (int round = 0; round < 20; ++round) {
      const std::int64_t taken = stream.frames();
      stream.flush();
      EXPECT_GE(stream.safe_frames(), taken);
      EXPECT_GE(stream.stats().backlog, 0);
    }
  });
  for (std::int64_t first = 0; first < 200; first += 5) stream.append(frames_of(all, first, 5));
  flusher.join();
  stream.close();
  EXPECT_EQ(read_all(Array::open(folder / "cam/0")).bytes, all.bytes);
  EXPECT_EQ(Array::open(folder / "cam/1").shape(), (Shape{100, 3, 5}));
}

TEST(Stream, PlatesOnManyThreadsShareTheLimitAndReleaseWhatTheyBorrow) {
  const TemporaryFolder folder;
  const DenseArray all = noise({24, 6, 10});
  std::atomic<int> released = 0;
  const auto record = [&](const std::string& path) {
    RunOptions run;
    run.threads = 3;
    run.sync = false;
    Stream stream(path,
                  {.frame_shape = kFrameShape,
                   .type = kUint16,
                   .inner_shape = {3, 2},
                   .layout = {.chunks = Shape{1, 2, 4, 4}, .shards = Shape{2, 2, 8, 8}},
                   .dims = {"tpzyx"},
                   .pyramid = Pyramid{.levels = 2},
                   .positions = {{"A/1"}, {"A/2"}, {"B/1"}}},
                  run);
    for (std::int64_t frame = 0; frame < all.shape[0]; ++frame) {
      const std::shared_ptr<const void> owner(&all, [&](const void* /*frames*/) { ++released; });
      stream.append_with(frames_of(all, frame, 1), {{metadata_of(frame)}, owner});
    }
    stream.close();
    EXPECT_EQ(frame_metadata(path).back(), metadata_of(23));
    EXPECT_EQ(Array::open(path + "/B/1/0/1").shape(), (Shape{4, 1, 3, 5}));
  };
  std::vector<std::thread> threads;
  for (const char* name : {"a", "b", "c"}) threads.emplace_back(record, folder / name);
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(released, 3 * 24);
  EXPECT_EQ(shared_budget().pinned(), 0U);
}

TEST(Stream, RefusesAWrongFrameAndKeepsTheOthersWhenItIsDestroyed) {
  const TemporaryFolder folder;
  const DenseArray all = noise({5, 6, 10});
  for (const std::int64_t first : {0, 3}) {
    Stream stream(
        folder / "cam",
        {.frame_shape = kFrameShape, .type = kUint16, .layout = kDeepShards, .append = true});
    EXPECT_EQ(stream.frames(), first);
    EXPECT_THAT([&] { stream.append(noise({10, 6}).view()); },
                FailsWith(ErrorKind::invalid_argument, "takes frames of (6, 10) uint16"));
    const std::int64_t count = first == 0 ? 3 : 2;
    EXPECT_EQ(stream.try_append(frames_of(all, first, count), std::chrono::hours(1)), count);
  }
  EXPECT_EQ(read_all(Array::open(folder / "cam")).bytes, all.bytes);
}

}  // namespace
}  // namespace headrace::streaming
