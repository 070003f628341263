#include <gmock/gmock.h>

#include <condition_variable>
#include <map>
#include <mutex>

#include "engine/read.h"
#include "engine/selected_region.h"
#include "node/array_state.h"
#include "support/arrays.h"

namespace headrace {
namespace {

// Reads an array on one worker, and records what is read ahead.
class ReadAhead : public testing::Test, public Receiver {
 protected:
  // Each row is one chunk, of ones.
  void create(std::int64_t rows, std::int64_t row_size, const std::string& codec) {
    array_ = create_in(store_, {{rows, row_size},
                                DataType::parse("u1"),
                                {.format = "zarr2", .chunks = Shape{1, row_size}, .codec = codec}});
    const std::uint8_t one = 1;
    array_->write(
        {},
        View{.data = &one, .type = array_->type(), .shape = {rows, row_size}, .strides = {0, 0}});
    store_->on_read_ahead = [this](const std::string& key, ByteRange range) {
      const std::scoped_lock lock(mutex_);
      bytes_ahead_[key] += range.size;
      changed_.notify_all();
    };
  }

  // The worker's first step does not end until so many chunks have been read ahead.
  void read(const Selection& selection, bool cold, std::size_t awaited) {
    awaited_ = awaited;
    RunOptions run;
    run.threads = 1;
    Call call(run);
    if (cold) simulate_cold_cache(call);
    JobGroup jobs(call, "test");
    const auto ignore = [](ObjectCache& /*objects*/) {};
    read_region(SelectedRegion(array_->state().region(), selection).region, *this, jobs, {},
                {ignore, ignore});
  }

  void put(const Box& box, const Values& /*values*/) override {
    std::unique_lock lock(mutex_);
    ASSERT_TRUE(changed_.wait_for(lock, std::chrono::minutes(1),
                                  [&] { return bytes_ahead_.size() >= awaited_; }));
    max_lead_ = std::max(max_lead_, std::ssize(bytes_ahead_) - box.lo[0]);
  }
  void absent(const Box& /*box*/) override { FAIL(); }

  const std::shared_ptr<SimulatedStore> store_ = std::make_shared<SimulatedStore>();
  std::optional<Array> array_;
  std::mutex mutex_;  // Guards all below.
  std::condition_variable changed_;
  std::map<std::string, std::uint64_t> bytes_ahead_;
  std::size_t awaited_ = 0;
  std::int64_t max_lead_ = 0;
};

TEST_F(ReadAhead, StartsOnlyWithAColdCacheAndStaysWithinItsWindow) {
  create(200, kMiB, "blosc-lz4");
  read({}, /*cold=*/false, 0);
  EXPECT_THAT(bytes_ahead_, testing::IsEmpty());

  read({}, /*cold=*/true, 100);
  EXPECT_LE(max_lead_, 120);
  for (const auto& [key, bytes] : bytes_ahead_) EXPECT_EQ(bytes, store_->get(key).size());
}

TEST_F(ReadAhead, TakesOnlyWhatTheJobWantsOfAChunk) {
  create(80, kMiB, "none");
  read({Slice{}, Slice{0, 256 * kKiB}}, /*cold=*/true, 70);
  EXPECT_THAT(bytes_ahead_, testing::Each(testing::Pair(testing::_, 256 * kKiB)));
}

TEST(CacheMissDetector, IgnoresOccasionalDelaysAndLongReads) {
  using std::chrono::microseconds;
  CacheMissDetector detector;
  for (int read = 0; read < 1000; ++read)
    detector.note_read(100, microseconds(read % 10 == 0 ? 5000 : 2));
  for (int read = 0; read < 1000; ++read) detector.note_read(4 * kMiB, microseconds(600));
  EXPECT_FALSE(detector.detected());
  for (int read = 0; read < 30; ++read)
    detector.note_read(100, microseconds(read % 2 == 0 ? 100 : 2));
  EXPECT_TRUE(detector.detected());
  for (int read = 0; read < 1000; ++read) detector.note_read(100, microseconds(2));
  EXPECT_TRUE(detector.detected());
}

}  // namespace
}  // namespace headrace
