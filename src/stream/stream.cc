// Stream: appends frames to an array, or to all levels of an image pyramid, while others read it.
//
// How the parts work together:
// - FrameLayout says where each frame lies. Its unit is the *layer*: the set of chunks that one
//   frame is spread over. A layer is full once all frames of those chunks have arrived.
// - Opening finds or designs the arrays (StreamTarget), divides the memory (StreamPlan), and keeps
//   other streams out (WriterLock).
// - append() gives frames to the PyramidWriter, which downsamples them for the coarser levels. Each
//   level has a LevelWriter, which owns an EncodePipeline, an ObjectSink and a Checkpoint.
// - The EncodePipeline copies frames into a ChunkLayerBuffer, and encodes the chunks of each full
//   layer into the ObjectSink. The sink grows local shards in place (LiveShard), or else commits
//   whole objects.
// - To *publish* a layer is to make its chunks readable and, with sync on, durable. The Checkpoint
//   then extends the array's shape, and from then on those frames are *safe*. Shards that
//   cannot grow in place become readable only when they are complete, or at a flush.
//
// Scheduling policy: each level has its own WorkerGroup. A worker's step encodes the next few
// chunks of the oldest layer that has any left. One task at a time publishes the encoded layers in
// order. The caller's thread only copies and downsamples frames, and blocks when the planned
// buffers or the queue of layers are full.
#include "headrace/stream.h"

#include <list>
#include <memory>
#include <optional>
#include <thread>

#include "base/os/os.h"
#include "engine/selected_region.h"
#include "format/open_node.h"
#include "headrace/text.h"
#include "node/consolidation.h"
#include "runtime/timing.h"
#include "store/open_store.h"
#include "stream/pyramid_writer.h"
#include "stream/stream_target.h"
#include "stream/writer_lock.h"

namespace headrace::streaming {

// Everything that a stream holds while it is open: its locks, its memory and its writers.
class StreamResources {
 public:
  // Opens or creates the arrays. Whatever it refuses, it refuses before it changes them. `counters`
  // is for the finest level, and must outlive this object.
  StreamResources(const Location& location, const StreamSpec& spec, const RunOptions& run,
                  FrameCounters& counters);

  const FrameLayout& layout() const { return *layout_; }
  PyramidWriter& pyramid_writer() { return *pyramid_writer_; }
  Call& call() { return call_; }
  void close(DeadlineWaiter& waiter);
  // stats() and memory() are thread-safe.
  Stats stats();
  std::uint64_t memory();

 private:
  // Updates the consolidated metadata of the groups that contain the stream's arrays.
  void refresh_parent_groups(Call& call) const;

  const Location location_;
  Call call_;  // For the background work. It lasts as long as the stream.
  CallLimits limits_;
  std::list<WriterLock> writer_locks_;
  std::optional<MemoryReservation> reservation_;
  std::list<FrameCounters> coarser_counters_;
  const FrameLayout* layout_ = nullptr;
  std::unique_ptr<PyramidWriter> pyramid_writer_;
};

namespace {

// The callbacks are valid only during the call that opens the stream, so the background work does
// not get them.
RunOptions for_background(RunOptions run) {
  run.progress = nullptr;
  run.log = nullptr;
  run.interrupted = nullptr;
  return run;
}

// The trace covers the stream's whole life, so only the background call writes it.
RunOptions for_opening(RunOptions run) {
  run.trace.reset();
  return run;
}

}  // namespace

StreamResources::StreamResources(const Location& location, const StreamSpec& spec,
                                 const RunOptions& run, FrameCounters& counters)
    : location_(with_absolute_url(location)),
      call_(for_background(run)),
      limits_(call_, "stream", open_store(location)->folder().value_or("")) {
  Call open_call(for_opening(run));
  if (spec.append && spec.overwrite)
    fail(ErrorKind::invalid_argument, "a stream cannot both append and overwrite");
  refuse_inside_file(location, open_call);
  const std::shared_ptr<Store> root = open_store(location);
  const auto found = root->folder() ? os::status(*root->folder()) : std::nullopt;
  // Lock before inspecting the target, so that no other stream changes it meanwhile. A folder that
  // does not exist is locked later: locking would create it, even if the stream is then refused.
  if (!root->folder() || (found && found->type == os::FileType::folder))
    writer_locks_.emplace_back(*root, open_call);

  std::optional<StreamTarget> target =
      spec.append ? open_existing_target(location, spec, open_call) : std::nullopt;
  const bool resumes = target.has_value();
  if (!resumes) target = design_new_target(location, spec, limits_.memory(), open_call);
  PyramidWriter::align(target->starts, target->halvings);
  std::vector<const FrameLayout*> layouts;
  for (const LevelStartState& start : target->starts) layouts.push_back(start.layout.get());
  layout_ = layouts.front();
  const StreamPlan plan = plan_stream(layouts, resumes, limits_, open_call);
  reservation_.emplace(call_.budget(), plan.limit, plan.memory, open_call);
  reservation_->make_pinned();
  reservation_->charge(plan.overhead);

  const std::unique_ptr<ClaimedDestination> starting =
      resumes ? nullptr
              : create_target(location, *root, *target, spec.overwrite, limits_.sync(), open_call);
  if (writer_locks_.empty()) writer_locks_.emplace_back(*root, open_call);
  for (const FrameLayout* layout : layouts) {
    if (layout->store->identity() != root->identity())
      writer_locks_.emplace_back(*layout->store, open_call);
  }
  std::vector<std::unique_ptr<LevelWriter>> writers;
  for (std::size_t level = 0; level < layouts.size(); ++level) {
    FrameCounters& level_counters = level == 0 ? counters : coarser_counters_.emplace_back();
    writers.push_back(std::make_unique<LevelWriter>(
        std::move(target->starts[level]), plan.levels[level], limits_.sync(), level_counters,
        *reservation_, call_, open_call));
  }
  pyramid_writer_ = std::make_unique<PyramidWriter>(std::move(writers), std::move(target->halvings),
                                                    *reservation_, open_call);
  if (resumes) {
    refresh_parent_groups(open_call);
  } else {
    starting->complete(nullptr);
  }
}

void StreamResources::close(DeadlineWaiter& waiter) {
  pyramid_writer_->close(waiter);
  refresh_parent_groups(call_);
}

void StreamResources::refresh_parent_groups(Call& call) const {
  refresh_consolidated(location_, layout_->metadata.format, limits_.sync(), call,
                       coarser_counters_.empty() ? Refresh::array : Refresh::with_members);
}

Stats StreamResources::stats() {
  Stats stats = call_.stats();
  stats.peak_memory =
      call_.options().whole_process ? os::peak_resident_memory() : reservation_.value().peak();
  return stats;
}

std::uint64_t StreamResources::memory() {
  return call_.options().whole_process ? os::resident_memory() : reservation_.value().held();
}

}  // namespace headrace::streaming

namespace headrace {
namespace {

using streaming::DeadlineWaiter;
using streaming::FrameCounters;
using streaming::FrameLayout;
using streaming::process_identity;
using streaming::StreamResources;

// Often enough for a progress display, without a callback for every small frame.
constexpr std::chrono::milliseconds kProgressInterval(100);
// A large stack of frames is copied in parts of about this size, so that an interrupt is noticed
// between them.
constexpr std::size_t kMaxCopyBetweenPolls = 32 * kMiB;

double in_seconds(Clock::duration time) { return Stream::Seconds(time).count(); }

}  // namespace

// Serializes the calls of a Stream, runs their callbacks, and keeps its stats and its first
// failure.
class Stream::State {
 public:
  State(const Location& location, const StreamSpec& spec, const RunOptions& run)
      : resources_(std::make_unique<StreamResources>(location, spec, run, counters)),
        name_(resources_->layout().store->name()),
        frame_size_(resources_->layout().frame_size),
        frames_at_start_(counters.taken) {
    const FrameLayout& layout = resources_->layout();
    frame_shape = layout.frame_shape();
    inner_shape.assign(layout.grid().shape.begin() + 1,
                       layout.grid().shape.begin() + layout.leading_axes);
    type = layout.metadata.type;
  }

  bool is_inherited() const { return process_ != process_identity(); }
  bool close_was_called() const { return closing_; }

  std::int64_t append(const View& frames, std::optional<Seconds> timeout, const RunOptions& run) {
    Values values = as_stack(frames);
    const std::int64_t count = frames.shape.size() > frame_shape.size() ? frames.shape[0] : 1;
    CallbackPoller poller = {*this, run};
    DeadlineWaiter& waiter = poller.waiter;
    // Longer waits than this would overflow the clock.
    if (timeout && *timeout < std::chrono::years(100))
      waiter.deadline = Clock::now() + std::chrono::ceil<Clock::duration>(*timeout);
    std::int64_t taken = 0;
    run_exclusively(waiter, [&] {
      require_open();
      if (count > resources_->layout().max_frames() - counters.taken)
        fail(ErrorKind::invalid_argument, "{}: cannot hold {} more frames", name_, count);
      const auto max_frames_per_copy =
          static_cast<std::int64_t>(ceil_div(kMaxCopyBetweenPolls, frame_size_));
      const StallRecorder stall_recorder = {*this, waiter};
      run_or_fail_stream(poller, [&] {
        while (taken < count) {
          if (taken > 0) poller();
          const auto appended = resources_->pyramid_writer().append(
              values, std::min(count - taken, max_frames_per_copy), waiter);
          if (appended == 0) break;
          taken += appended;
          values.offset += appended * values.strides[0];
        }
      });
    });
    report_progress(run, /*last=*/false);
    return taken;
  }

  void flush(const RunOptions& run) {
    CallbackPoller poller = {*this, run};
    DeadlineWaiter& waiter = poller.waiter;
    run_exclusively(waiter, [&] {
      require_open();
      run_or_fail_stream(poller, [&] { resources_->pyramid_writer().flush(waiter); });
    });
  }

  void close(const RunOptions& run) {
    CallbackPoller poller = {*this, run};
    DeadlineWaiter& waiter = poller.waiter;
    run_exclusively(waiter, [&] {
      if (!resources_) return;
      closing_ = true;
      const std::int64_t step = resources_->layout().frames_per_step;
      try {
        if (failure_) throw Error(*failure_);
        run_or_fail_stream(poller, [&] { resources_->close(waiter); });
        report_progress(run, /*last=*/true);
      } catch (...) {
        if (failure_) release_resources();
        throw;
      }
      release_resources();
      if (const std::int64_t begun = counters.taken % step; begun != 0 && run.log) {
        run.log(LogLevel::warning,
                fmt::format("{}: the last step has only {} of its {} frames, and fill for the rest",
                            name_, begun, step));
      }
    });
  }

  bool closed() {
    require_same_process();
    const std::scoped_lock lock(mutex_);
    return !resources_;
  }

  StreamStats stats() {
    require_same_process();
    const std::scoped_lock lock(mutex_);
    return resources_ ? current_stats() : stats_;
  }

  FrameCounters counters;
  Shape frame_shape;
  Shape inner_shape;
  DataType type;

 private:
  // Runs the `interrupted` and `progress` callbacks of one call, at most once per poll interval.
  struct CallbackPoller {
    void operator()() const {
      if (Clock::now() - last_poll < Call::kPollInterval) return;
      has_thrown = true;
      if (run.interrupted && run.interrupted()) throw Error(ErrorKind::interrupted, "interrupted");
      state.report_progress(run, /*last=*/false);
      has_thrown = false;
      last_poll = Clock::now();
    }

    State& state;
    const RunOptions& run;
    DeadlineWaiter waiter = {*this};
    mutable Clock::time_point last_poll = Clock::now();
    mutable bool has_thrown = false;  // The exception in flight comes from a callback.
  };

  // Adds an append's waiting time and backlog to the stats, whether it returns or throws.
  struct StallRecorder {
    State& state;
    const DeadlineWaiter& waiter;
    const Clock::time_point start = Clock::now();

    ~StallRecorder() {
      if (waiter.waited > Clock::duration())
        state.resources_->call().timing().add(Work::memory, waiter.waited);
      const std::scoped_lock lock(state.mutex_);
      if (!state.first_append_) state.first_append_ = start;
      StreamStats& stats = state.stats_;
      stats.stall_seconds += in_seconds(waiter.waited);
      stats.longest_stall = std::max(stats.longest_stall, in_seconds(waiter.waited));
      stats.peak_backlog =
          std::max(stats.peak_backlog, state.counters.taken - state.counters.written);
    }
  };

  // Checks the shape and the type, and returns values whose first axis counts the frames.
  Values as_stack(const View& view) const {
    const bool stacked = view.shape.size() == frame_shape.size() + 1;
    if (view.type != type || !std::equal(view.shape.begin() + (stacked ? 1 : 0), view.shape.end(),
                                         frame_shape.begin(), frame_shape.end())) {
      fail(ErrorKind::invalid_argument, "{}: takes frames of {} {}, not {} {}", name_,
           format_shape(frame_shape), type.name(), format_shape(view.shape), view.type.name());
    }
    Values values = {.planes = {static_cast<const std::byte*>(view.data)},
                     .swapped = view.swapped,
                     .strides = strides_of(view)};
    if (!stacked) values.strides.insert(0, 0);
    return values;
  }

  void require_same_process() const {
    if (is_inherited()) {
      fail(ErrorKind::invalid_argument,
           "{}: a stream can be used only by the process that opened it", name_);
    }
  }

  void require_open() const {
    if (failure_) throw Error(*failure_);
    if (closing_) fail(ErrorKind::invalid_argument, "{}: the stream is closed", name_);
  }

  // Runs `work` once no other call is running. Skips it if the waiter's deadline passes first.
  void run_exclusively(DeadlineWaiter& waiter, FunctionRef<void()> work) {
    require_same_process();
    std::unique_lock lock(mutex_);
    if (active_thread_ == std::this_thread::get_id()) {
      fail(ErrorKind::invalid_argument,
           "{}: a signal handler or callback cannot use the stream that it interrupts", name_);
    }
    if (!waiter.wait(lock, call_ended_, [&] { return active_thread_ == std::thread::id(); }))
      return;
    active_thread_ = std::this_thread::get_id();
    lock.unlock();
    std::exception_ptr error;
    try {
      work();
    } catch (...) {
      error = std::current_exception();
    }
    lock.lock();
    active_thread_ = {};
    call_ended_.notify_one();
    if (error) std::rethrow_exception(error);
  }

  // Runs `work`. If it throws, the stream fails for good, after saving the frames that it still
  // can. An exception from the caller's own callbacks is only passed on.
  void run_or_fail_stream(CallbackPoller& poller, FunctionRef<void()> work) {
    try {
      return work();
    } catch (...) {
      if (poller.has_thrown) throw;
      const Error cause = current_error();
      const auto record_failure = [&] {
        std::string_view text = cause.what();
        if (text.ends_with('.')) text.remove_suffix(1);
        failure_.emplace(cause.kind(),
                         fmt::format("{}. {} frames are safe, of {} taken.", text,
                                     counters.safe.load(), counters.taken.load()),
                         cause.system_code());
      };
      record_failure();
      poller.waiter.deadline.reset();
      resources_->pyramid_writer().salvage(poller.waiter);
      record_failure();  // Again, since more frames may be safe.
    }
    require_open();
  }

  Error current_error() const {
    try {
      throw;
    } catch (const Error& error) {
      return error;
    } catch (const std::exception& error) {
      return {ErrorKind::memory, fmt::format("{}: {}", name_, error.what())};
    }
  }

  void report_progress(const RunOptions& run, bool last) {
    if (!run.progress) return;
    std::unique_lock lock(mutex_);
    const auto now = Clock::now();
    if (!resources_ || (!last && now - last_report_ < kProgressInterval)) return;
    last_report_ = now;
    const Progress progress = {.activity = "streaming",
                               .done = (counters.taken - frames_at_start_) * frame_size_,
                               .memory = resources_->memory()};
    lock.unlock();
    run.progress(progress);
  }

  // Needs mutex_.
  StreamStats current_stats() const {
    StreamStats stats = stats_;
    static_cast<Stats&>(stats) = resources_->stats();
    const std::int64_t written = counters.written;
    stats.backlog = counters.taken - written;
    stats.frames = counters.taken - frames_at_start_;
    if (first_append_) {
      stats.frames_per_second =
          static_cast<double>(stats.frames) / in_seconds(Clock::now() - *first_append_);
    }
    return stats;
  }

  void release_resources() {
    std::unique_lock lock(mutex_);
    stats_ = current_stats();
    const std::unique_ptr<StreamResources> ended = std::move(resources_);
    lock.unlock();  // Destroying the resources may wait for workers.
  }

  // Guards changes to resources_, and active_thread_ and all below it.
  std::mutex mutex_;
  std::unique_ptr<StreamResources> resources_;
  const std::string name_;
  const std::size_t frame_size_;
  const std::int64_t frames_at_start_;
  const void* const process_ = process_identity();
  // closing_ and failure_ belong to the call that is inside run_exclusively().
  bool closing_ = false;
  std::optional<Error> failure_;

  std::thread::id active_thread_;  // The thread inside run_exclusively(), if any.
  std::condition_variable call_ended_;
  StreamStats stats_;
  std::optional<Clock::time_point> first_append_;
  Clock::time_point last_report_ = Clock::now();
};

Stream::Stream(const Location& location, const StreamSpec& spec, const RunOptions& run)
    : state_(std::make_unique<State>(location, spec, run)) {}

Stream::Stream(Stream&& other) noexcept = default;

Stream& Stream::operator=(Stream&& other) noexcept {
  const Stream old(std::move(*this));
  state_ = std::move(other.state_);
  return *this;
}

Stream::~Stream() {
  if (!state_) return;
  // In a forked child, the state's threads and locks belong to the parent, so it is leaked.
  if (state_->is_inherited()) {
    [[maybe_unused]] const State* const parents = state_.release();
    return;
  }
  try {
    if (!state_->close_was_called()) close();
  } catch (...) {  // NOLINT(bugprone-empty-catch): to see errors, call close().
  }
}

void Stream::append(const View& frames, const RunOptions& run) {
  state_->append(frames, std::nullopt, run);
}

std::int64_t Stream::try_append(const View& frames, Seconds patience, const RunOptions& run) {
  if (!(patience.count() >= 0))
    fail(ErrorKind::invalid_argument, "a time-out must be zero or more");
  return state_->append(frames, patience, run);
}

void Stream::flush(const RunOptions& run) { state_->flush(run); }
void Stream::close(const RunOptions& run) { state_->close(run); }
const Shape& Stream::frame_shape() const { return state_->frame_shape; }
const Shape& Stream::inner_shape() const { return state_->inner_shape; }
const DataType& Stream::type() const { return state_->type; }
std::int64_t Stream::frames() const { return state_->counters.taken; }
std::int64_t Stream::safe_frames() const { return state_->counters.safe; }
bool Stream::closed() const { return state_->closed(); }
StreamStats Stream::stats() const { return state_->stats(); }

std::string to_json(const StreamStats& stats) {
  std::string text = to_json(static_cast<const Stats&>(stats));
  text.pop_back();
  return text +
         fmt::format(R"(, "frames": {}, "frames_per_second": {:.3f}, "backlog": {}, )"
                     R"("peak_backlog": {}, "stall_seconds": {:.6f}, "longest_stall": {:.6f}}})",
                     stats.frames, stats.frames_per_second, stats.backlog, stats.peak_backlog,
                     stats.stall_seconds, stats.longest_stall);
}

}  // namespace headrace
