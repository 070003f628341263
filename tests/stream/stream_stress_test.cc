// Many streams and many callers at once on the shared pools, for ThreadSanitizer to watch.
#include <fmt/format.h>

#include <atomic>

#include "headrace/stream.h"
#include "support/arrays.h"
#include "support/temporary_folder.h"
#include "support/threads.h"

namespace headrace::streaming {
namespace {

constexpr std::int64_t kStressFrames = 120;
const Shape kStressFrameShape = {16, 24};

View stress_frames(const DenseArray& all, std::int64_t first, std::int64_t count) {
  View view = all.view();
  const std::size_t frame_size = all.bytes.size() / kStressFrames;
  view.data = static_cast<const std::byte*>(view.data) + first * frame_size;
  view.shape[0] = count;
  return view;
}

StreamSpec random_stream_spec(Rng& rng) {
  const std::int64_t depth = rng.between(1, 4);
  StreamSpec spec = {.frame_shape = kStressFrameShape,
                     .type = kUint16,
                     .layout = {.chunks = Shape{depth, 8, 8},
                                .codec = rng.pick({"none", "blosc-lz4:5", "zstd:1"})}};
  if (rng.one_in(2)) spec.layout.shards = Shape{3 * depth, 16, 8};
  return spec;
}

TEST(StreamStress, ConcurrentStreamsKeepEveryFrameThroughTimeoutsFlushesAndReopening) {
  const TemporaryFolder folder;
  const DenseArray all = noise({kStressFrames, 16, 24});
  run_on_threads(6, [&](int thread) {
    Rng rng(thread);
    const std::string name = fmt::format("stream-stress-{}", thread);
    const std::string location = thread % 2 == 0 ? folder / name : "memory://" + name;
    StreamSpec spec = random_stream_spec(rng);
    spec.append = true;

    for (std::int64_t taken = 0; taken < kStressFrames;) {
      const auto threads = static_cast<int>(rng.between(1, 4));
      Stream stream(location, spec, {{.memory = 32 * kMiB, .threads = threads, .sync = false}});
      ASSERT_EQ(stream.frames(), taken);
      const std::int64_t end = std::min(taken + rng.between(1, 60), kStressFrames);
      while (taken < end) {
        const View frames = stress_frames(all, taken, rng.between(1, end - taken));
        taken += stream.try_append(frames, std::chrono::microseconds(rng.between(0, 300)));
        if (!rng.one_in(8)) continue;
        stream.flush();
        EXPECT_EQ(stream.safe_frames(), taken);
      }
      stream.close();
    }
    EXPECT_EQ(read_all(Array::open(location)).bytes, all.bytes);
  });
}

TEST(StreamStress, OneStreamServesAnAppenderFlushersAndObserversAtOnce) {
  const DenseArray all = noise({kStressFrames, 16, 24});
  for (int seed = 0; seed < 6; ++seed) {
    SCOPED_TRACE(seed);
    const TemporaryFolder folder;
    Rng rng(seed);
    StreamSpec spec = random_stream_spec(rng);
    spec.dims = {"z", "y", "x"};
    spec.pyramid = Pyramid{.levels = 2};
    Stream stream(folder / "image", spec, {{.threads = 4, .sync = false}});

    run_on_threads(5, [&](int thread) {
      if (thread == 0) {
        for (std::int64_t frame = 0; frame < kStressFrames; ++frame) {
          stream.append(stress_frames(all, frame, 1));
        }
        return;
      }
      for (int round = 0; round < 10; ++round) {
        const std::int64_t taken = stream.frames();
        if (thread % 2 == 0) {
          stream.flush();
          EXPECT_GE(stream.safe_frames(), taken);
        }
        EXPECT_GE(stream.stats().frames, taken);
      }
    });
    stream.close();
    EXPECT_EQ(read_all(Array::open(folder / "image/0")).bytes, all.bytes);
  }
}

}  // namespace
}  // namespace headrace::streaming
