#include "runtime/timing.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/per_process.h"
#include "runtime/trace_file.h"

namespace headrace {
namespace {

constexpr std::array<std::string_view, kWorkKinds> kWorkNames = {"storage", "decode", "encode",
                                                                 "write",   "memory", "sync"};

thread_local ScopedTimer* innermost_timed = nullptr;

struct ProcessSums {
  std::mutex mutex;  // Guards all below.
  Stats stats;
  Evidence evidence;
};

double in_seconds(Clock::duration time) { return std::chrono::duration<double>(time).count(); }

bool is_waiting(Work work) { return work != Work::decode && work != Work::encode; }

}  // namespace

Timing::Timing(const RunOptions& options)
    : trace_(options.trace ? TraceFile::at(*options.trace) : nullptr),
      process_(&per_process<ProcessSums>()) {
  evidence_.command_line = options.command_line;
}

void Timing::note(const JobReport& job) {
  const std::scoped_lock lock(mutex_);
  evidence_.add(job);
}

void Timing::note_codec(std::string label) {
  const std::scoped_lock lock(mutex_);
  if (evidence_.codec.empty()) evidence_.codec = std::move(label);
}

void Timing::note(const RequestReport& request) {
  const auto end = Clock::now();
  if (trace_) {
    trace_->span(request.method, "requests", request.start, end, /*nested=*/false,
                 fmt::format(R"({{"status":{}}})", request.status));
  }
  const double seconds = in_seconds(end - request.start);
  const std::scoped_lock lock(mutex_);
  const bool reads = request.method == "GET" || request.method == "HEAD";
  Traffic& traffic = reads ? evidence_.reads : evidence_.writes;
  traffic.requests += 1;
  traffic.seconds += seconds;
  traffic.latency_seconds += in_seconds(request.silence);
  if (request.status == 429 || request.status == 503) {
    traffic.throttled += 1;
  } else if (request.failed) {
    traffic.failed += 1;
    traffic.failed_seconds += seconds;
  }
}

Evidence Timing::measure(Stats& stats) const {
  std::unique_lock lock(mutex_);
  Evidence evidence = evidence_;
  lock.unlock();
  const auto spent = [&](Work work) {
    const auto index = static_cast<std::size_t>(work);
    return in_seconds(
        Clock::duration(ticks_[index] + stalls_[index] * std::max(evidence.job.workers, 1)));
  };
  stats.decode_seconds = spent(Work::decode);
  stats.encode_seconds = spent(Work::encode);
  const double waits =
      spent(Work::storage) + spent(Work::write) + spent(Work::sync) + spent(Work::memory);
  // Many small jobs may wait concurrently, so the waits can add up to more time than the threads
  // had. They are scaled down to the time in which the threads were not computing.
  const double free = std::max(
      stats.seconds * evidence.job.threads - stats.decode_seconds - stats.encode_seconds, 0.0);
  const double share = evidence.job.threads > 0 && waits > free ? free / waits : 1;
  evidence.sync_seconds = share * spent(Work::sync);
  stats.storage_seconds = share * spent(Work::storage);
  stats.write_seconds = share * spent(Work::write) + evidence.sync_seconds;
  stats.memory_seconds = share * spent(Work::memory);
  return evidence;
}

void Timing::explain(Stats& stats, const Call& call) const {
  set_bottleneck(stats, measure(stats));
  if (const auto failure = trace_ ? trace_->failure() : std::nullopt) {
    call.warn(fmt::format("the trace ends early: {}", *failure));
  }
}

void Timing::end(Stats counts, Clock::time_point start) noexcept {
  try {
    // A call that a forked child has inherited is its parent's.
    auto& sums = per_process<ProcessSums>();
    if (process_ != &sums) return;
    const Evidence evidence = measure(counts);
    if (trace_) {
      counts.bottleneck = name_bottleneck(counts, evidence);
      trace_->end_call(start, counts);
    }
    const std::scoped_lock lock(sums.mutex);
    add_numbers(sums.stats, counts);
    sums.evidence.add(evidence);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): no memory even for this.
  }
}

Stats process_stats() {
  auto& sums = per_process<ProcessSums>();
  std::unique_lock lock(sums.mutex);
  Stats stats = sums.stats;
  Evidence evidence = sums.evidence;
  lock.unlock();
  stats.peak_memory = os::peak_resident_memory();
  set_bottleneck(stats, std::move(evidence));
  return stats;
}

ScopedTimer::ScopedTimer(Call& call, Work work)
    : call_(call),
      work_(work),
      outer_(std::exchange(innermost_timed, this)),
      outermost_(outer_ != nullptr && &outer_->call_ == &call ? outer_->outermost_ : this) {}

ScopedTimer::~ScopedTimer() {
  const auto end = Clock::now();
  const Clock::rep ticks = (end - start_).count();
  innermost_timed = outer_;
  Timing& timing = call_.timing();
  const bool nested = outermost_ != this;
  outermost_->ticks_[static_cast<int>(work_)] += ticks;
  if (nested) outermost_->ticks_[static_cast<int>(outer_->work_)] -= ticks;
  if (nested && !timing.trace_) return;

  const bool caller = call_.on_calling_thread();
  const bool is_prefetch = outermost_->work_ == Work::storage && !caller;
  if (!nested && !is_prefetch) {
    Timing::Ticks& sums = caller && is_waiting(work_) ? timing.stalls_ : timing.ticks_;
    for (std::size_t kind = 0; kind < kWorkKinds; ++kind) {
      if (ticks_[kind] != 0) sums[kind].fetch_add(ticks_[kind], std::memory_order_relaxed);
    }
  }
  if (!timing.trace_) return;
  try {
    const std::string_view background_role = is_prefetch ? "requests" : "worker";
    const std::string_view role = caller ? "caller" : background_role;
    timing.trace_->span(kWorkNames[static_cast<int>(work_)], role, start_, end, nested);
    if (!nested) timing.trace_->sample(call_.counters(), end);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the span is left out.
  }
}

}  // namespace headrace
