#include "runtime/timing.h"

#include <gmock/gmock.h>

#include <filesystem>
#include <thread>

#include "headrace/detail/stats_fields.h"
#include "runtime/trace_file.h"
#include "support/temporary_folder.h"

namespace headrace {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

// Ten seconds on the command line, of which one kind of work takes 80%.
class Bottleneck : public testing::Test {
 protected:
  Bottleneck() { evidence.add(JobReport{.bytes = kGiB, .chunk_bytes = kGiB}); }

  std::string when_most_is(double Stats::* field) {
    Stats measured = stats;
    measured.*field = 16;
    return name_bottleneck(measured, evidence);
  }

  Stats stats = {.seconds = 10,
                 .bytes_read = kGiB,
                 .bytes_decoded = kGiB,
                 .bytes_written = kGiB,
                 .read_requests = 1024,
                 .objects_written = 8,
                 .storage_seconds = 1,
                 .decode_seconds = 1,
                 .encode_seconds = 1,
                 .write_seconds = 1,
                 .memory_seconds = 1};
  Evidence evidence = {.command_line = true};
};

TEST_F(Bottleneck, TellsDiskFromLatencyBandwidthAndThrottling) {
  const auto sentence = [&] { return when_most_is(&Stats::storage_seconds); };
  EXPECT_THAT(sentence(), AllOf(StartsWith("Waiting for storage took 80%"), HasSubstr("disk")));
  evidence.reads = {.requests = 1000, .seconds = 100, .latency_seconds = 10};
  EXPECT_THAT(sentence(), HasSubstr("bandwidth"));
  evidence.reads.latency_seconds = 90;
  EXPECT_THAT(sentence(), HasSubstr("latency was 90 ms"));
  evidence.job.requests_limited_by_memory = true;
  EXPECT_THAT(sentence(), HasSubstr("raise --memory"));
  evidence.reads.failed = 100;
  EXPECT_THAT(sentence(), HasSubstr("100 of 1000 requests failed"));
  evidence.reads.throttled = 200;
  EXPECT_THAT(sentence(), HasSubstr("throttled 200"));
}

TEST_F(Bottleneck, BlamesTheLimitOnlyForWhatItCauses) {
  const auto sentence = [&] { return when_most_is(&Stats::decode_seconds); };
  EXPECT_THAT(sentence(), HasSubstr("faster codec"));
  stats.bytes_spilled = kGiB;
  EXPECT_THAT(sentence(), HasSubstr("scratch"));
  stats.bytes_spilled = 0;
  stats.bytes_decoded = 6 * kGiB;
  EXPECT_THAT(sentence(), AllOf(HasSubstr("6.0 times over"), HasSubstr("--memory")));
  evidence.job.chunk_bytes = 6 * kGiB;
  EXPECT_THAT(sentence(), HasSubstr("take whole chunks"));
}

TEST_F(Bottleneck, SuggestsAnotherCodecOnlyIfThereIsAFasterOne) {
  evidence.codec = "novel:7";
  evidence.add(JobReport{.bytes = kGiB, .encode_cost = 1.5});
  EXPECT_THAT(when_most_is(&Stats::encode_seconds), HasSubstr("more cores"));
  evidence.add(JobReport{.bytes = kGiB, .encode_cost = 15});
  evidence.add(JobReport{.bytes = kGiB});  // The verification that follows a copy.
  EXPECT_THAT(when_most_is(&Stats::encode_seconds),
              AllOf(HasSubstr("novel:7 is slow"), HasSubstr("--codec blosc-lz4")));
}

TEST_F(Bottleneck, TellsSyncFromSmallFilesAndUploads) {
  const auto sentence = [&] { return when_most_is(&Stats::write_seconds); };
  EXPECT_THAT(sentence(), HasSubstr("destination's disk"));
  evidence.sync_seconds = 12;
  EXPECT_THAT(sentence(), HasSubstr("--no-sync"));
  evidence.command_line = false;
  EXPECT_THAT(sentence(), HasSubstr("sync=False"));
  stats.objects_written = 100'000;
  EXPECT_THAT(sentence(), HasSubstr("shards="));
  evidence.writes = {.requests = 1000, .seconds = 100, .latency_seconds = 10};
  EXPECT_THAT(sentence(), HasSubstr("uploads"));
}

TEST_F(Bottleneck, OfASumFollowsTheEvidenceOfAllPartsFromAnyProcess) {
  stats.storage_seconds = 16;
  stats.peak_memory = 7;
  evidence.reads = {.requests = 1000, .throttled = 100};
  set_bottleneck(stats, evidence);
  Stats remote = stats;
  remote.peak_memory = 9;
  remote.evidence = deserialize_evidence(serialize_evidence(stats.evidence));

  const Stats sum = Stats() + stats + remote;
  EXPECT_EQ(sum.bytes_read, 2 * kGiB);
  EXPECT_EQ(sum.peak_memory, 9);
  EXPECT_THAT(sum.bottleneck, AllOf(StartsWith("Waiting for storage took 80%"),
                                    HasSubstr("throttled 200 of 2000")));
}

// Returns once the clock has moved.
void take_time() {
  for (const auto start = Clock::now(); Clock::now() == start;) {
  }
}

TEST(ScopedTimer, CountsNestedWorkOnceAndFetchingAheadNever) {
  Call call;
  std::thread([&] {
    const ScopedTimer ahead(call, Work::storage);
    take_time();
  }).join();
  EXPECT_EQ(call.stats().storage_seconds, 0);
  {
    const ScopedTimer outer(call, Work::encode);
    take_time();
    const ScopedTimer inner(call, Work::sync);
    take_time();
  }
  const Stats stats = call.stats();
  EXPECT_GT(stats.encode_seconds, 0);
  EXPECT_GT(stats.write_seconds, 0);
  EXPECT_LE(stats.encode_seconds + stats.write_seconds, stats.seconds);
}

TEST(TraceFile, LeavesOutShortSpansAsItGrows) {
  const TemporaryFolder folder;
  const std::string path = folder.path() + "/trace.json";
  const auto trace = TraceFile::at(path);
  const std::string details = R"({"text":")" + std::string(64 * kKiB, 'x') + R"("})";
  const auto start = Clock::now();
  for (int i = 0; i < 1000; ++i) {
    trace->span("decode", "worker", start, start + std::chrono::microseconds(15), false, details);
  }
  const auto size = std::filesystem::file_size(path);
  EXPECT_LT(size, 9 * kMiB);
  trace->span("decode", "worker", start, start + std::chrono::seconds(1), false, details);
  EXPECT_GT(std::filesystem::file_size(path), size);
}

}  // namespace
}  // namespace headrace
