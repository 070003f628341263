// Many epochs at once on the shared pools, for ThreadSanitizer to watch.
#include <atomic>
#include <filesystem>
#include <mutex>

#include "loader/loader_case.h"
#include "support/temporary_folder.h"
#include "support/threads.h"

namespace headrace {
namespace {

constexpr int kLoaderThreads = 6;

TEST(LoaderStress, EpochsThatStartStopAndResumeConcurrentlyGiveEachSampleOnce) {
  for (const bool remote : {false, true}) {
    const LoaderCase data({48, 60}, {.chunks = Shape{4, 20}, .shards = Shape{16, 60}}, remote);
    // Batches end up here, so that another thread gives their memory back to the epoch.
    std::mutex mutex;
    std::vector<Loader::Batch> handed_over;

    run_on_threads(kLoaderThreads, [&](int thread) {
      Rng rng(thread);
      const Loader loader = Loader::open(
          data.inputs,
          {.batch_size = rng.between(1, 9), .shuffle = static_cast<Shuffle>(thread % 3)});
      for (std::uint64_t number = 0; number < 4; ++number) {
        Shape seen;
        for (std::int64_t taken = 0; taken < loader.batches();) {
          const auto threads = static_cast<int>(rng.between(1, 4));
          const Loader::Epoch epoch = loader.start(number, taken, on_threads(threads));
          const std::int64_t end = std::min(taken + rng.between(0, 20), loader.batches());
          for (; taken < end; ++taken) {
            Loader::Batch batch = epoch.next().value();
            data.check(loader, batch, seen);
            EXPECT_GT(epoch.stats().bytes_decoded, 0U);
            const std::scoped_lock lock(mutex);
            if (rng.one_in(3)) handed_over.clear();
            handed_over.push_back(std::move(batch));
          }
        }
        EXPECT_TRUE(has_each_once(seen, loader.samples()));
      }
    });
  }
}

TEST(LoaderStress, LoadersOfOverlappingPatchesShareASmallDiskCache) {
  const LoaderCase data({48, 60}, {.chunks = Shape{4, 20}, .shards = Shape{16, 60}}, true, 1);
  data.store->tag = "unchanged";
  const TemporaryFolder folder;
  run_on_threads(kLoaderThreads, [&](int thread) {
    const Loader loader = Loader::open(data.inputs, {.patch = {9, 30},
                                                     .stride = {3, 10},
                                                     .batch_size = 5,
                                                     .shuffle = static_cast<Shuffle>(thread % 2),
                                                     .cache = folder.path(),
                                                     .cache_size = 80 * kKiB});
    for (std::uint64_t number = 0; number < 3; ++number) {
      const Shape seen = data.drain(loader, loader.start(number, 0, on_threads(3)));
      EXPECT_TRUE(has_each_once(seen, loader.samples()));
    }
  });
  std::size_t entries = 0;
  for (const auto& file : std::filesystem::recursive_directory_iterator(folder.path()))
    entries += file.is_regular_file() && file.path().filename() != "size" ? 1 : 0;
  // There is room for half of the 36 chunks.
  EXPECT_TRUE(entries > 9 && entries <= 18) << entries;
}

TEST(LoaderStress, ThreadsThatShareAnEpochGetTheStoresErrorOnceAndOnlyValidBatches) {
  for (int seed = 0; seed < 30; ++seed) {
    SCOPED_TRACE(seed);
    Rng rng(seed);
    const LoaderCase data({40, 50}, {.chunks = Shape{4, 25}}, seed % 2 == 1);
    const Loader loader = Loader::open(data.inputs, {.batch_size = 3, .shuffle = Shuffle::exact});
    // There are 60 chunks to read, so every epoch gets that far.
    data.faults->inject(rng.between(0, 50), FaultInjector::Kind::error);
    const Loader::Epoch epoch = loader.start(0, 0, on_threads(4));

    std::atomic<int> errors = 0;
    run_on_threads(kLoaderThreads, [&](int /*thread*/) {
      try {
        data.drain(loader, epoch);
      } catch (const Error& error) {
        EXPECT_EQ(error.kind(), ErrorKind::io);
        ++errors;
      }
    });
    EXPECT_EQ(errors, 1);
  }
}

}  // namespace
}  // namespace headrace
