// All kinds of calls at once, under one small limit.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <future>
#include <thread>

#include "base/os/os.h"
#include "headrace/headrace.h"
#include "support/arrays.h"
#include "support/temporary_folder.h"

namespace headrace {
namespace {

constexpr std::uint64_t kLimit = 24 * kMiB;
constexpr int kThreads = 16;
constexpr int kCallsOfAThread = 8;
const Shape kShape = {16, 256, 256};
constexpr std::size_t kFrameSize = std::size_t{256} * 256 * 2;

// A sanitizer's own memory counts as the process's, and so does Wine's.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__) || defined(_WIN32)
constexpr bool kMeasurable = false;
#else
constexpr bool kMeasurable = true;
#endif

class Mix : public testing::Test {
 protected:
  Mix() {
    configure({.memory = kLimit, .threads = 4, .sync = false});
    Group::create(folder_ / "group", {});
    for (const char* name : {"group/a", "group/b", "group/c"}) {
      copy(values_.view(), folder_ / name, {.layout = {.chunks = Shape{1, 256, 256}}});
    }
  }

  // Each of these uses far less memory of its own than the engine would without a limit.
  void run_one(int kind, const std::string& name, Rng& rng) const {
    const Array source = Array::open(folder_ / "group/a");
    const Layout layout = {.chunks = Shape{16, 32 << rng.between(0, 2), 128},
                           .codec = rng.pick({"blosc-lz4", "zstd:1", "none"})};
    if (kind == 0) {
      copy(source, folder_ / name, {.layout = layout});
    } else if (kind == 1) {
      copy(Group::open(folder_ / "group"), folder_ / name, {.layout = layout});
    } else if (kind == 2) {
      Stream stream(folder_ / name, {Shape{256, 256}, kUint16, {}, {.chunks = Shape{4, 128, 128}}});
      stream.append(values_.view());
      stream.close();
    } else if (kind == 3) {
      load_an_epoch(rng);
    } else if (kind == 4) {
      EXPECT_EQ(verify(folder_ / "group", std::nullopt, {}).faults, 0U);
    } else {
      const std::int64_t frame = rng.between(0, kShape[0] - 1);
      EXPECT_TRUE(is_frame(read_all(source, {frame}).bytes.data(), frame));
    }
  }

  void load_an_epoch(Rng& rng) const {
    const Loader loader = Loader::open(
        {Location(folder_ / "group/b")},
        {.shuffle = Shuffle::exact, .seed = static_cast<std::uint64_t>(rng.between(0, 99))});
    const Loader::Epoch epoch = loader.start(0);
    std::int64_t samples = 0;
    for (; const auto batch = epoch.next(); ++samples) {
      EXPECT_TRUE(is_frame(batch->values[0].get(), batch->indices[0]));
    }
    EXPECT_EQ(samples, kShape[0]);
  }

  bool is_frame(const void* values, std::int64_t frame) const {
    return std::memcmp(values, &values_.bytes[frame * kFrameSize], kFrameSize) == 0;
  }

  // Returns the arrays that were written.
  std::vector<std::string> run_thread(int thread) const {
    Rng rng(thread);
    std::vector<std::string> written;
    for (int turn = 0; turn < kCallsOfAThread; ++turn) {
      const auto kind = static_cast<int>(rng.between(0, 5));
      const std::string name = fmt::format("{}-{}", thread, turn);
      // An open stream or epoch may keep a call from memory for so long that it is refused.
      for (bool done = false; !done;) {
        try {
          run_one(kind, name, rng);
          done = true;
        } catch (const Error& error) {
          if (error.kind() != ErrorKind::memory || ++refusals_ > kThreads) throw;
        }
      }
      if (kind <= 2) written.push_back(kind == 1 ? name + "/c" : name);
    }
    return written;
  }

  const TemporaryFolder folder_;
  const DenseArray values_ = noise(kShape);
  mutable std::atomic<int> refusals_ = 0;
};

TEST_F(Mix, NoCallHangsAndAllTogetherKeepToTheLimit) {
  // The code's pages are not the calls' memory.
  Rng rng(99);
  for (int kind = 0; kind <= 5; ++kind) run_one(kind, fmt::format("first-{}", kind), rng);
  const std::uint64_t before = os::resident_memory();

  std::vector<std::future<std::vector<std::string>>> threads;
  threads.reserve(kThreads);
  for (int thread = 0; thread < kThreads; ++thread)
    threads.push_back(std::async(std::launch::async, [=, this] { return run_thread(thread); }));
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(5);
  for (const auto& thread : threads) {
    if (thread.wait_until(deadline) == std::future_status::ready) continue;
    ADD_FAILURE() << "a call hangs";
    std::abort();
  }
  // Beside the limit, each of the test's threads has a stack, an arena of malloc and a frame.
  const std::uint64_t own = kThreads * (kFrameSize + 384 * kKiB);
  EXPECT_TRUE(!kMeasurable || os::peak_resident_memory() <= before + kLimit + own)
      << os::peak_resident_memory() - before << " bytes more than before";

  for (auto& thread : threads) {
    for (const std::string& name : thread.get())
      EXPECT_TRUE(read_all(Array::open(folder_ / name)) == values_) << name;
  }
}

}  // namespace
}  // namespace headrace
