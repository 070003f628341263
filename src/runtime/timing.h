#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "runtime/bottleneck.h"
#include "runtime/call.h"

namespace headrace {

class TraceFile;

// The kinds of work that are timed. `storage` and `memory` are waits for the source and for the
// budget. Stats report `sync` as part of writing.
enum class Work { storage, decode, encode, write, memory, sync };
inline constexpr std::size_t kWorkKinds = 6;

// One HTTP request that has ended.
struct RequestReport {
  std::string_view method;
  int status = 0;
  bool failed = false;
  Clock::time_point start;
  Clock::duration silence;  // The longest wait for the server within the request.
};

// Collects where one call's time goes, for its Stats and its trace. Thread-safe.
class Timing {
 public:
  // Opens the trace, or throws.
  explicit Timing(const RunOptions& options);

  // Adds time that no ScopedTimer measured, such as that of idle workers.
  void add(Work work, Clock::duration time) { ticks_[static_cast<int>(work)] += time.count(); }
  void note(const JobReport& job);
  void note(const RequestReport& request);
  // Records the label of a destination's codec. Only the first is kept.
  void note_codec(std::string label);
  // Leaves this call out of process_stats(), because its counts are added to another call's.
  void exclude_from_process_stats() { process_ = nullptr; }

  // Fills in the times and the bottleneck of `stats`.
  void explain(Stats& stats, const Call& call) const;
  // Adds the call to the process's sums, and to the trace.
  void end(Stats counts, Clock::time_point start) noexcept;

 private:
  friend class ScopedTimer;
  using Ticks = std::array<std::atomic<Clock::rep>, kWorkKinds>;

  // Fills in the times.
  Evidence measure(Stats& stats) const;

  const std::shared_ptr<TraceFile> trace_;
  // Identifies the process that counts this call: a forked child has another. Null if none does.
  const void* process_;
  Ticks ticks_ = {};
  // Waits of the calling thread. No worker has work during those, so they count once for each
  // worker.
  Ticks stalls_ = {};

  mutable std::mutex mutex_;  // Guards all below.
  Evidence evidence_;
};

// Counts its lifetime as one kind of work. A nested ScopedTimer on the same thread takes its time
// out of the outer one. An outermost Work::storage counts only on the calling thread: on any other
// it is a prefetch, which keeps no worker waiting.
class ScopedTimer {
 public:
  ScopedTimer(Call& call, Work work);
  ScopedTimer(const ScopedTimer&) = delete;
  ScopedTimer& operator=(const ScopedTimer&) = delete;
  ~ScopedTimer();

 private:
  Call& call_;
  const Work work_;
  ScopedTimer* const outer_;
  // The outermost timer of the same call on this thread. Nested timers add to it, so only it
  // touches the counters that threads share.
  ScopedTimer* const outermost_;
  std::array<Clock::rep, kWorkKinds> ticks_ = {};
  const Clock::time_point start_ = Clock::now();
};

}  // namespace headrace
