#include <atomic>

#include "format/node.h"
#include "support/arrays.h"
#include "support/throws.h"

namespace headrace {
namespace {

using Kind = FaultInjector::Kind;

enum class Job { new_array, new_zarr2, overwrite, merge, pass_through, spill };

// A small copy whose source and destination fail together.
class Scene {
 public:
  Scene(Job job, bool remote) : store(std::make_shared<SimulatedStore>(remote, faults)) {
    const Layout sharded = {.chunks = Shape{4, 4}, .shards = Shape{8, 8}};
    expected = noise({13, 18});
    Layout layout = {.chunks = job == Job::pass_through ? Shape{4, 4} : Shape{1, 18}};
    if (job == Job::spill) {
      // Wide and shallow, since it takes chunks that are costly to decode again.
      static const DenseArray wide = noise({4, 300'000});
      expected = wide;
      layout = {.chunks = Shape{1, 300'000}, .codec = "zstd:1"};
    }
    source_ = std::make_unique<Array>(store_in(
        std::make_shared<SimulatedStore>(remote && job != Job::spill, faults), expected, layout));
    source_->update_attributes(R"({"unit": "counts"})");
    options_.layout = sharded;
    if (job == Job::new_zarr2) options_.layout = {.format = "zarr2", .chunks = Shape{8, 8}};
    if (job == Job::overwrite) {
      before = noise({30, 9}, kUint16, 2);
      store_in(store, before, {.format = "zarr2", .chunks = Shape{8, 8}});
      options_.overwrite = true;
    }
    if (job == Job::merge) {
      DenseArray merged = noise({20, 24}, kUint16, 2);
      store_in(store, merged, sharded);
      options_ = {.at = Shape{3, 5}};
      merged.assign(box_at({3, 5}, expected.shape), expected);
      expected = merged;
    }
    if (job == Job::spill) {
      options_.layout = {.chunks = Shape{4, 25'000}, .shards = Shape{4, 150'000}, .codec = "none"};
      run_.memory = plan_to(*store, *source_, options_).minimum_memory;
      EXPECT_EQ(plan_to(*store, *source_, options_, run_).method, "spill");
    }
  }

  void copy(int threads) {
    run_.threads = threads;
    copy_to(*store, *source_, options_, run_);
  }

  bool has_journal() const {
    return std::ranges::any_of(store->keys(), [](const std::string& key) {
      return key.ends_with(".json") && key.starts_with(".headrace-");
    });
  }

  const std::shared_ptr<FaultInjector> faults = std::make_shared<FaultInjector>();
  const std::shared_ptr<SimulatedStore> store;
  DenseArray before;
  DenseArray expected;

 private:
  std::unique_ptr<Array> source_;
  CopyOptions options_;
  RunOptions run_;
};

using EveryFault = testing::TestWithParam<std::tuple<Job, Kind, bool>>;

TEST_P(EveryFault, LeavesNothingThatLooksWholeAndTheRerunMakesItRight) {
  const auto [job, kind, remote] = GetParam();
  Scene clean(job, remote);
  clean.copy(2);
  for (std::int64_t operation = 0;; ++operation) {
    SCOPED_TRACE(operation);
    Rng rng(operation);
    Scene scene(job, remote);
    scene.faults->inject(operation, kind);
    bool failed = false;
    try {
      scene.copy(2);
    } catch (const Error& error) {
      ASSERT_THAT(error.what(), testing::HasSubstr("injected"));
      failed = true;
    }
    const bool triggered = scene.faults->triggered();
    scene.faults->disarm();
    // After a success too: with sync on, that promises stable storage.
    if (kind == Kind::crash) scene.store->lose_power(rng);

    Call call;
    const bool opens = find_node(*scene.store, call) == NodeKind::array;
    if (opens && job != Job::merge) {
      const DenseArray seen = read_all(open_in(scene.store));
      ASSERT_TRUE(seen == scene.expected || seen == scene.before);
    }
    // A new array that is whole and has no journal is simply there.
    if (failed && (!opens || scene.has_journal() || job == Job::merge || job == Job::overwrite))
      scene.copy(1);
    ASSERT_TRUE(read_all(open_in(scene.store)) == scene.expected);
    ASSERT_EQ(scene.store->keys(), clean.store->keys());
    if (triggered) continue;
    EXPECT_GT(operation, 30);
    break;
  }
}

INSTANTIATE_TEST_SUITE_P(Copy, EveryFault,
                         testing::Combine(testing::Values(Job::new_array, Job::new_zarr2,
                                                          Job::overwrite, Job::merge,
                                                          Job::pass_through, Job::spill),
                                          testing::Values(Kind::error, Kind::crash),
                                          testing::Bool()));

class Resume : public testing::Test {
 protected:
  // Runs the copy until `objects` are finished.
  void interrupt(const CopySource& source, const CopyOptions& options, int objects) {
    store_->before_commit = [&](const std::string& key) {
      if (key.starts_with("c/") && objects-- == 0) throw Error(ErrorKind::io, "disk full");
    };
    EXPECT_THAT([&] { copy_to(*store_, source, options, {{.threads = 1, .sync = false}}); },
                FailsWith(ErrorKind::io, "disk full"));
    store_->before_commit = {};
    store_->take_commits();
  }

  const DenseArray values_ = noise({100, 16});
  const Array source_ =
      store_in(std::make_shared<SimulatedStore>(), values_, {.chunks = Shape{5, 16}});
  const std::shared_ptr<SimulatedStore> store_ = std::make_shared<SimulatedStore>();
  CopyOptions options_ = {.layout = {.chunks = Shape{10, 8}, .shards = Shape{10, 16}}};
};

TEST_F(Resume, WritesOnlyWhatIsMissingEvenWithOverwrite) {
  interrupt(source_, options_, 7);
  EXPECT_THAT([&] { open_in(store_); }, FailsWith(ErrorKind::unfinished, "7 of 10"));
  options_.overwrite = true;
  const Stats stats = copy_to(*store_, source_, options_);
  EXPECT_EQ(stats.objects_skipped, 7U);
  EXPECT_EQ(stats.objects_written, 3U);
  Rng rng(1);
  store_->lose_power(rng);
  EXPECT_TRUE(read_all(open_in(store_)) == values_);
}

TEST_F(Resume, RefusesAChangedSourceUntilToldToStartAgain) {
  interrupt(source_, options_, 7);
  const DenseArray zeros = DenseArray::filled({10, 16}, kUint16);
  source_.write({Slice{0, 10}}, zeros.view());
  EXPECT_THAT([&] { copy_to(*store_, source_, options_); },
              FailsWith(ErrorKind::changed, "overwrite"));
  options_.overwrite = true;
  EXPECT_EQ(copy_to(*store_, source_, options_).objects_skipped, 0U);
  EXPECT_TRUE(read_all(open_in(store_)) == read_all(source_));
}

TEST_F(Resume, StartsAgainIfFinishedObjectsHaveBeenRemoved) {
  interrupt(source_, options_, 7);
  Call call;
  ASSERT_TRUE(store_->erase("c/2/0", Expect::anything(), call));
  EXPECT_EQ(copy_to(*store_, source_, options_).objects_skipped, 0U);
  EXPECT_TRUE(read_all(open_in(store_)) == values_);
}

TEST_F(Resume, DoesNotPublishACopyWhoseSourceChangedMeanwhile) {
  store_->before_commit = [&](const std::string& key) {
    if (key == "c/5/0") source_.write({Slice{0, 5}}, DenseArray::filled({5, 16}, kUint16).view());
  };
  EXPECT_THAT([&] { copy_to(*store_, source_, options_, {{.threads = 1, .sync = false}}); },
              FailsWith(ErrorKind::changed, "while it was being copied"));
  EXPECT_THAT([&] { open_in(store_); }, FailsWith(ErrorKind::unfinished, "0 of 10"));
}

TEST_F(Resume, RefusesADifferentJobOnAnUnfinishedArray) {
  interrupt(source_, options_, 3);
  const auto keys = store_->keys();
  options_.layout.codec = "gzip";
  EXPECT_THAT([&] { copy_to(*store_, source_, options_); },
              FailsWith(ErrorKind::unfinished, "different"));
  EXPECT_EQ(store_->keys(), keys);
}

TEST_F(Resume, StartsAgainForValuesInMemory) {
  interrupt(values_.view(), options_, 7);
  DenseArray other = DenseArray::filled(values_.shape, kUint16);
  other.assign({Slice{50, 100}}, noise({50, 16}, kUint16, 2));
  copy_to(*store_, other.view(), options_);
  EXPECT_TRUE(read_all(open_in(store_)) == other);
}

TEST_F(Resume, DoesNotTrustUnsyncedProgressFromBeforeAReboot) {
  interrupt(source_, options_, 7);
  auto journal = store_->get(".headrace-create.json");
  const Bytes label = as_bytes(R"("unsynced_boot": ")");
  journal.insert(std::ranges::search(journal, label).end(), std::byte{'x'});
  store_->put(".headrace-create.json", journal);
  store_->put("c/0/0", {});
  EXPECT_EQ(copy_to(*store_, source_, options_).objects_skipped, 0U);
  EXPECT_TRUE(read_all(open_in(store_)) == values_);
}

TEST_F(Resume, LeavesAJournalFromALaterVersionAlone) {
  const Bytes later = as_bytes(R"({"headrace_journal": 3})");
  store_->put(".headrace-create.json", {later.begin(), later.end()});
  EXPECT_THAT([&] { copy_to(*store_, source_, options_); },
              FailsWith(ErrorKind::unsupported, "later"));
}

TEST_F(Resume, StopsARunWhoseJobAnotherHasTakenOverInABucket) {
  const auto bucket = std::make_shared<SimulatedStore>(true);
  std::atomic<bool> first = true;
  bucket->before_commit = [&](const std::string& key) {
    if (key == "c/5/0" && first.exchange(false)) copy_to(*bucket, source_, options_);
  };
  EXPECT_THAT([&] { copy_to(*bucket, source_, options_); },
              FailsWith(ErrorKind::changed, "taken over"));
  EXPECT_TRUE(read_all(open_in(bucket)) == values_);
  EXPECT_EQ(bucket->keys().size(), 11U);
}

TEST_F(Resume, KeepsTheJournalOfASparseJobSmall) {
  const Array sparse = create_in(std::make_shared<SimulatedStore>(),
                                 {{6000}, kUint16, {.chunks = Shape{1}, .codec = "none"}});
  sparse.write({Slice{0, 6000, 2}}, noise({3000}).view(), {{.sync = false}});
  interrupt(sparse, {}, 2900);
  EXPECT_LT(store_->get(".headrace-create.json").size(), 12'000U);
  EXPECT_EQ(copy_to(*store_, sparse).objects_written, 100U);
  EXPECT_TRUE(read_all(open_in(store_)) == read_all(sparse));
}

}  // namespace
}  // namespace headrace
