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

// What a thread that computes may spend its time on. Waiting for a sync is reported as writing.
enum class Work { storage, decode, encode, write, memory, sync };
inline constexpr std::size_t kKindsOfWork = 6;

// One HTTP request that has ended.
struct RequestNote {
  std::string_view method;
  int status = 0;
  bool failed = false;
  Clock::time_point start;
  Clock::duration silence;  // The longest.
};

// Where one call's time goes. Thread-safe.
class Timing {
 public:
  // Opens the trace, or throws.
  explicit Timing(const RunOptions& options);

  // For threads that stood idle, and so could not time themselves.
  void add(Work work, Clock::duration time) { ticks_[static_cast<int>(work)] += time.count(); }
  void note(const JobNote& job);
  void note(const RequestNote& request);
  // The label of a destination's codec. The first stands for all.
  void note_codec(std::string label);
  // For a call that passes its counts on to another, so that the process counts them once.
  void leave_uncounted() { process_ = nullptr; }

  // Fills in the times and the sentence.
  void explain(Stats& stats, const Call& call) const;
  // Adds the call to the process's sums, and to the trace.
  void end(Stats counts, Clock::time_point start) noexcept;

 private:
  friend class Timed;
  using Ticks = std::array<std::atomic<Clock::rep>, kKindsOfWork>;

  // Fills in the times.
  Evidence measure(Stats& stats) const;

  const std::shared_ptr<TraceFile> trace_;
  const void* process_;
  Ticks ticks_ = {};
  Ticks stalls_ = {};  // Waits of the calling thread, during which no worker has anything to do.

  mutable std::mutex mutex_;  // Guards all below.
  Evidence evidence_;
};

// Counts its lifetime as one kind of work, less that of the Timed within it on the same thread.
// Threads that fetch ahead keep no worker waiting, so with no Timed around it, Work::storage counts
// on the calling thread alone.
class Timed {
 public:
  Timed(Call& call, Work work);
  Timed(const Timed&) = delete;
  Timed& operator=(const Timed&) = delete;
  ~Timed();

 private:
  Call& call_;
  const Work work_;
  Timed* const outer_;
  Timed* const outermost_;  // Of the same call. Only that one touches what threads share.
  std::array<Clock::rep, kKindsOfWork> ticks_ = {};
  const Clock::time_point start_ = Clock::now();
};

}  // namespace headrace
