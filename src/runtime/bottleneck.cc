#include "runtime/bottleneck.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <memory>
#include <utility>

#include "base/bytes.h"
#include "base/os/os.h"
#include "headrace/text.h"

namespace headrace {
namespace {

// Below this, a job is too small to have kept several threads busy.
constexpr std::uint64_t kMinParallelJob = 16 * kMiB;
// Below this size, the cost of each file or request outweighs that of its bytes.
constexpr std::uint64_t kSmallTransfer = 64 * kKiB;
// In nanoseconds for each byte. It lies above lz4 and the first level of zstd, even with a shuffle
// and a checksum, and is what gzip and the second level of zstd start at.
constexpr double kSlowEncodeCost = 3;
// With fewer files than this, their small size is not worth mentioning.
constexpr std::uint64_t kManyFiles = 100;
// With fewer requests than this, the call was too small to hide latency by overlapping them.
constexpr std::uint64_t kFewRequests = 32;
// Retries are named as the cause once one request in this many needed one. Fewer are normal.
constexpr std::uint64_t kRequestsPerRetry = 20;

// Cached, because os::usable_cores() reads files.
int cached_core_count() {
  static constinit std::atomic<int> known = 0;
  if (known == 0) known = os::usable_cores();
  return known;
}

// Words the advice for each kind of bottleneck. Each public method that returns text gives the most
// specific cause that the evidence supports. A private `_advice` method returns an empty string if
// its cause does not apply.
class Advisor {
 public:
  Advisor(const Stats& stats, const Evidence& evidence)
      : stats_(stats), evidence_(evidence), job_(evidence.job) {}

  double timed_seconds() const {
    return stats_.storage_seconds + stats_.decode_seconds + stats_.encode_seconds +
           stats_.write_seconds + stats_.memory_seconds;
  }

  std::string storage() const {
    if (auto advice = retry_advice(evidence_.reads); !advice.empty()) return advice;
    if (auto advice = redecoding_advice(); !advice.empty()) return advice;
    const std::uint64_t each = stats_.bytes_read / std::max<std::uint64_t>(stats_.read_requests, 1);
    const Traffic& reads = evidence_.reads;
    if (!job_.remote_source && reads.requests == 0) {
      if (each < kSmallTransfer && stats_.read_requests >= kManyFiles) {
        return fmt::format(
            "the source's disk was read in pieces of only {}, so store it in larger chunks or in "
            "shards",
            format_size(each));
      }
      return fmt::format("the source's disk gave {}/s, so move the source to a faster one",
                         rate(stats_.bytes_read));
    }
    if (reads.latency_seconds < reads.seconds / 2) {
      return fmt::format(
          "the network's bandwidth held reading to {}/s, so run nearer to the source, or on more "
          "machines",
          rate(stats_.bytes_read));
    }
    std::string remedy = "run nearer to the source, or store it in larger chunks or in shards";
    if (job_.requests_limited_by_memory) {
      remedy = raise_memory() + " to keep more requests in flight";
    } else if (reads.requests < kFewRequests) {
      remedy = "read more in each call, or run nearer to the source";
    }
    return fmt::format("the server's latency was {} for each request of {}, so {}", latency(reads),
                       format_size(each), remedy);
  }

  std::string decoding() const {
    if (auto advice = redecoding_advice(); !advice.empty()) return advice;
    if (stats_.bytes_spilled > job_.bytes / 4 && job_.bytes > 0) {
      return fmt::format("the memory limit sent {} through scratch disk, so {}",
                         format_size(stats_.bytes_spilled), raise_memory());
    }
    if (job_.bytes > 0 && stats_.bytes_decoded / 4 > job_.bytes) {
      return fmt::format(
          "{} of chunks were decoded for {} of values, so take whole chunks, or store the source "
          "in smaller ones",
          format_size(stats_.bytes_decoded), format_size(job_.bytes));
    }
    if (auto advice = idle_core_advice(); !advice.empty()) return advice;
    if (stats_.bytes_decoded == 0) {
      return "no codec ran and values were only moved, so only more cores would help";
    }
    return fmt::format(
        "each thread decoded {}/s, so use more cores, or store the source with a faster codec",
        format_rate(stats_.bytes_decoded, stats_.decode_seconds));
  }

  std::string encoding() const {
    std::string threads = idle_core_advice();
    if (job_.encode_cost >= kSlowEncodeCost) {
      return fmt::format("{} is slow, so choose a faster codec or level, such as {}{}{}",
                         printable(evidence_.codec), option("codec", "blosc-lz4"),
                         threads.empty() ? "" : "; also, ", threads);
    }
    if (!threads.empty()) return threads;
    return evidence_.codec.empty()
               ? "choose a faster codec, or use more cores"
               : "the codec is a fast one already, so use more cores or machines";
  }

  std::string writing() const {
    if (auto advice = retry_advice(evidence_.writes); !advice.empty()) return advice;
    const std::uint64_t each =
        stats_.bytes_written / std::max<std::uint64_t>(stats_.objects_written, 1);
    const Traffic& writes = evidence_.writes;
    const bool remote = job_.remote_target || writes.requests > 0;
    if (remote && each < 4 * kMiB && writes.latency_seconds >= writes.seconds / 2) {
      return fmt::format(
          "the server's latency was {} for each object of {}, so write fewer and larger ones with "
          "{}",
          latency(writes), format_size(each), option("shards"));
    }
    if (remote) {
      return fmt::format(
          "the network's bandwidth or the server held uploads to {}/s, so compress harder, run "
          "nearer to the destination, or on more machines",
          rate(stats_.bytes_written));
    }
    if (each < kSmallTransfer && stats_.objects_written >= kManyFiles) {
      return fmt::format("it made {} files of only {}, so write fewer and larger ones with {}",
                         stats_.objects_written, format_size(each), option("shards"));
    }
    if (evidence_.sync_seconds > stats_.write_seconds / 2) {
      return fmt::format(
          "it waited for the disk to sync {}/s, so use a faster disk, or {} if a power cut need "
          "not be survived",
          rate(stats_.bytes_written), evidence_.command_line ? "--no-sync" : "sync=False");
    }
    return fmt::format("the destination's disk took {}/s, so compress harder, or use a faster one",
                       rate(stats_.bytes_written));
  }

  std::string memory() const {
    return "other calls held the shared limit, so raise it with configure(), or give this call a "
           "memory limit of its own";
  }

  // For a call that spent most of its time outside the five timed kinds of work.
  std::string overhead() const {
    const Traffic& traffic =
        evidence_.reads.seconds > evidence_.writes.seconds ? evidence_.reads : evidence_.writes;
    if (auto advice = retry_advice(traffic); !advice.empty()) return advice;
    if (traffic.seconds > stats_.seconds / 3) {
      return fmt::format("the server's latency was {} for each request, so run nearer to it",
                         latency(traffic));
    }
    return "moving the values was quick beside opening, listing, metadata and waiting for the "
           "caller, so there is nothing to tune but doing more in each call";
  }

 private:
  std::string retry_advice(const Traffic& traffic) const {
    if (traffic.throttled > 0 && traffic.throttled * kRequestsPerRetry >= traffic.requests) {
      return fmt::format(
          "the server throttled {} of {} requests, which needed retries, so run fewer jobs at "
          "once, or use larger chunks or shards",
          traffic.throttled, traffic.requests);
    }
    if (traffic.failed > 0 && (traffic.failed * kRequestsPerRetry >= traffic.requests ||
                               traffic.failed_seconds > stats_.seconds / 2)) {
      return fmt::format(
          "{} of {} requests failed and needed retries, so check the network and the server",
          traffic.failed, traffic.requests);
    }
    return {};
  }

  std::string redecoding_advice() const {
    const double times = static_cast<double>(stats_.bytes_decoded) /
                         std::max(static_cast<double>(job_.chunk_bytes), 1.0);
    if (job_.chunk_bytes == 0 || times < 1.5) return {};
    return fmt::format(
        "the source was decoded {:.1f} times over to stay within the memory limit, so {}", times,
        raise_memory());
  }

  std::string idle_core_advice() const {
    if (job_.threads == 0) return {};
    const int cores = cached_core_count();
    const int wanted = std::min(job_.threads, cores);
    const double busy = timed_seconds() / stats_.seconds;
    if (evidence_.largest >= kMinParallelJob &&
        (job_.workers < wanted || (stats_.seconds > 1 && busy < 0.6 * wanted))) {
      return fmt::format("only {:.2g} of {} threads had work, so {}, or use smaller chunks",
                         std::min<double>(busy, job_.workers), wanted, raise_memory());
    }
    if (job_.threads >= cores) return {};
    return fmt::format("it ran on {} of {} cores, so raise {}", job_.threads, cores,
                       option("threads"));
  }

  std::string option(std::string_view name, std::string_view value = {}) const {
    if (evidence_.command_line)
      return fmt::format("--{}{}{}", name, value.empty() ? "" : " ", value);
    return value.empty() ? fmt::format("{}=", name) : fmt::format("{}='{}'", name, value);
  }
  std::string raise_memory() const {
    return evidence_.command_line ? "raise --memory" : "raise the memory limit";
  }
  static std::string format_rate(std::uint64_t bytes, double seconds) {
    return format_size(
        static_cast<std::uint64_t>(static_cast<double>(bytes) / std::max(seconds, 1e-3)));
  }
  std::string rate(std::uint64_t bytes) const { return format_rate(bytes, stats_.seconds); }
  static std::string latency(const Traffic& traffic) {
    const double each =
        traffic.latency_seconds / std::max(static_cast<double>(traffic.requests), 1.0);
    return fmt::format("{:.{}f} ms", each * 1000, each < 0.01 ? 1 : 0);
  }

  const Stats& stats_;
  const Evidence& evidence_;
  const JobReport& job_;
};

void add_traffic(Traffic& sum, const Traffic& more) {
  sum.requests += more.requests;
  sum.throttled += more.throttled;
  sum.failed += more.failed;
  sum.seconds += more.seconds;
  sum.latency_seconds += more.latency_seconds;
  sum.failed_seconds += more.failed_seconds;
}

// `largest` is the size of the largest single job behind `note`.
void add_jobs(Evidence& sum, const JobReport& note, std::uint64_t largest) {
  const JobReport before = sum.job;
  if (largest >= sum.largest) sum.job = note;
  sum.largest = std::max(sum.largest, largest);
  sum.job.bytes = before.bytes + note.bytes;
  sum.job.chunk_bytes = before.chunk_bytes + note.chunk_bytes;
  // A copy that is verified ends with a job of the same size, which encodes nothing.
  if (sum.job.encode_cost == 0) {
    sum.job.encode_cost = std::max(before.encode_cost, note.encode_cost);
  }
}

}  // namespace

void Evidence::add(const JobReport& note) { add_jobs(*this, note, note.bytes); }

void Evidence::add(const Evidence& other) {
  if (!other.codec.empty() && (codec.empty() || other.largest >= largest)) codec = other.codec;
  add_jobs(*this, other.job, other.largest);
  add_traffic(reads, other.reads);
  add_traffic(writes, other.writes);
  sync_seconds += other.sync_seconds;
  command_line |= other.command_line;
}

std::string name_bottleneck(const Stats& stats, const Evidence& evidence) {
  struct Cause {
    std::string_view name;
    double seconds;
    std::string (Advisor::*advice)() const;
  };
  const std::array<Cause, 5> causes = {{
      {"Waiting for storage", stats.storage_seconds, &Advisor::storage},
      {"Decoding", stats.decode_seconds, &Advisor::decoding},
      {"Encoding", stats.encode_seconds, &Advisor::encoding},
      {"Writing", stats.write_seconds, &Advisor::writing},
      {"Waiting for memory", stats.memory_seconds, &Advisor::memory},
  }};
  const Advisor advisor(stats, evidence);
  if (stats.seconds == 0) return "Nothing has run, so there is no bottleneck.";
  if (advisor.timed_seconds() <= stats.seconds / 4) {
    return fmt::format("Overhead took most of the time: {}.", advisor.overhead());
  }
  const Cause& largest_cause = *std::ranges::max_element(causes, {}, &Cause::seconds);
  return fmt::format("{} took {:.0f}% of the threads' time: {}.", largest_cause.name,
                     100 * largest_cause.seconds / advisor.timed_seconds(),
                     (advisor.*largest_cause.advice)());
}

void set_bottleneck(Stats& stats, Evidence evidence) {
  stats.bottleneck = name_bottleneck(stats, evidence);
  stats.evidence = std::make_shared<const Evidence>(std::move(evidence));
}

}  // namespace headrace
