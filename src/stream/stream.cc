// Stream: appends frames to an array, or to all levels of an image pyramid, while others read it.
//
// How the parts work together:
// - FrameLayout says where each frame lies. Its unit is the *layer*: the set of chunks that one
//   frame is spread over. A layer is full once all frames of those chunks have arrived.
// - The Acquisition says how that order maps to what is stored. One FrameLayout covers a level of
//   all positions' images, so a plate needs no more buffers, workers or files than one image.
// - Opening (StreamResources) finds or designs the arrays (StreamTarget), divides the memory
//   (StreamPlan), and keeps other streams out (WriterLock).
// - append() gives frames to the PyramidWriter, which downsamples them for the coarser levels. Each
//   level has a LevelWriter, which owns an EncodePipeline, an ObjectSink and a Checkpoint.
// - The EncodePipeline puts frames into a ChunkLayerBuffer, and encodes the chunks of each full
//   layer into the ObjectSink. The sink grows local shards in place (LiveShard), or else commits
//   whole objects.
// - To *publish* a layer is to make its chunks readable and, with sync on, durable. The Checkpoint
//   then stores the FrameMetadataLog and extends the array's shape, and from then on those frames
//   are *safe*. Shards that cannot grow in place become readable only when they are complete, or at
//   a flush.
//
// Scheduling policy: each level has its own WorkerGroup. A worker's step encodes the next few
// chunks of the oldest layer that has any left. One task at a time publishes the encoded layers in
// order. The caller's thread only copies and downsamples frames, and blocks when the planned
// buffers or the queue of layers are full.
#include "headrace/stream.h"

#include <memory>
#include <optional>
#include <thread>

#include "base/strings.h"
#include "engine/selected_region.h"
#include "headrace/text.h"
#include "runtime/timing.h"
#include "stream/existing_target.h"
#include "stream/stream_resources.h"

namespace headrace {
namespace {

using streaming::DeadlineWaiter;
using streaming::FrameCounters;
using streaming::FrameLayout;
using streaming::FrameMetadataLog;
using streaming::Frames;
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
        name_(resources_->layout().arrays.root().name()),
        given_axes_(resources_->layout().order.given_axes),
        fill_(resources_->layout().metadata.fill),
        frame_size_(resources_->layout().frame_size),
        frames_at_start_(counters.taken) {
    const FrameLayout& layout = resources_->layout();
    frame_shape = layout.given_frame_shape();
    inner_shape = layout.inner_shape();
    type = layout.metadata.type;
  }

  bool is_inherited() const { return process_ != process_identity(); }
  bool close_was_called() const { return closing_; }

  std::int64_t append(const View& view, const AppendOptions& options, const RunOptions& run) {
    if (options.timeout && !(options.timeout->count() >= 0))
      fail(ErrorKind::invalid_argument, "a time-out must be zero or more");
    const Frames frames = {as_stack(view), options.owner};
    const std::int64_t count = view.shape.size() > frame_shape.size() ? view.shape[0] : 1;
    const std::vector<std::string> metadata = normalized(options.metadata, count);
    const auto log = [&](FrameMetadataLog& to, std::int64_t done, std::int64_t /*count*/) {
      if (!metadata.empty() && !metadata[done].empty()) to.add(counters.taken, metadata[done]);
    };
    // One at a time, so that the log's backlog is checked after each entry.
    return take(frames, count, metadata.empty() ? count : 1, log, options.timeout, run);
  }

  void skip(std::int64_t count, const RunOptions& run) {
    if (count < 0) fail(ErrorKind::invalid_argument, "{}: cannot skip {} frames", name_, count);
    const Frames frames = {repeated(fill_.value().data(), given_axes_.rank() + 1)};
    const auto log = [&](FrameMetadataLog& to, std::int64_t /*done*/, std::int64_t skipped) {
      to.add_skipped(counters.taken, skipped);
    };
    take(frames, count, count, log, std::nullopt, run);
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
      const FrameLayout& layout = resources_->layout();
      const std::int64_t step =
          layout.order.growing_axis ? layout.frames_per_step : layout.max_frames();
      const char* const unit = layout.order.growing_axis ? "last step" : "acquisition";
      const streaming::StreamedImages images = resources_->images();
      const RunOptions limits = resources_->limits_with(run);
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
                fmt::format("{}: the {} has only {} of its {} frames, and fill for the rest", name_,
                            unit, begun, step));
      }
      // This reads the images, in the memory that the stream has just released.
      fit_display_windows(images, limits);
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

  // Runs for the next `count` frames just before they are taken, after `done` of the same call.
  using LogFrames = FunctionRef<void(FrameMetadataLog&, std::int64_t done, std::int64_t count)>;

  // Takes `count` frames, at most `max_at_once` at a time. Returns how many it took in time.
  std::int64_t take(Frames frames, std::int64_t count, std::int64_t max_at_once, LogFrames log,
                    std::optional<Seconds> timeout, const RunOptions& run) {
    CallbackPoller poller = {*this, run};
    DeadlineWaiter& waiter = poller.waiter;
    // Longer waits than this would overflow the clock.
    if (timeout && *timeout < std::chrono::years(100))
      waiter.deadline = Clock::now() + std::chrono::ceil<Clock::duration>(*timeout);
    max_at_once = std::min<std::int64_t>(max_at_once, ceil_div(kMaxCopyBetweenPolls, frame_size_));
    std::int64_t taken = 0;
    run_exclusively(waiter, [&] {
      require_open();
      if (const std::int64_t most = resources_->layout().max_frames();
          count > most - counters.taken) {
        fail(ErrorKind::invalid_argument, "{}: has {} of its {} frames, so it cannot take {} more",
             name_, counters.taken.load(), most, count);
      }
      const StallRecorder stall_recorder = {*this, waiter};
      streaming::PyramidWriter& writer = resources_->pyramid_writer();
      run_or_fail_stream(poller, [&] {
        while (taken < count) {
          if (taken > 0) poller();
          const auto next =
              std::min({count - taken, max_at_once, writer.wait_for_capacity(waiter)});
          if (next == 0) break;
          resources_->limit_metadata_backlog();
          log(resources_->frame_metadata(), taken, next);
          writer.put(frames, next);
          taken += next;
          frames.values.offset += next * frames.values.strides[0];
        }
      });
    });
    report_progress(run, /*last=*/false);
    return taken;
  }

  std::vector<std::string> normalized(std::vector<std::string> metadata, std::int64_t count) const {
    if (!metadata.empty() && std::ssize(metadata) != count) {
      fail(ErrorKind::invalid_argument, "{}: has metadata for {}, but the stack has {}", name_,
           counted(metadata.size(), "frame"), count);
    }
    for (std::string& text : metadata) {
      if (!text.empty()) text = streaming::normalize_frame_metadata(text);
    }
    return metadata;
  }

  // Checks the shape and the type. Returns values whose first axis counts the frames, and whose
  // others are in the stored order.
  Values as_stack(const View& view) const {
    const bool stacked = view.shape.size() == frame_shape.size() + 1;
    if (view.type != type || !std::equal(view.shape.begin() + (stacked ? 1 : 0), view.shape.end(),
                                         frame_shape.begin(), frame_shape.end())) {
      fail(ErrorKind::invalid_argument, "{}: takes frames of {} {}, not {} {}", name_,
           format_shape(frame_shape), type.name(), format_shape(view.shape), view.type.name());
    }
    Dims strides = strides_of(view);
    if (!stacked) strides.insert(0, 0);
    const auto stride_of = [&](int axis) {
      return strides[axis == 0 ? 0 : 1 + static_cast<int>(given_axes_[axis - 1])];
    };
    return {.planes = {static_cast<const std::byte*>(view.data)},
            .swapped = view.swapped,
            .strides = each_axis(strides.rank(), stride_of)};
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
  const Dims given_axes_;
  const Fill fill_;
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

void Stream::append(const View& frames, const RunOptions& run) { state_->append(frames, {}, run); }

std::int64_t Stream::try_append(const View& frames, Seconds patience, const RunOptions& run) {
  return state_->append(frames, {.timeout = patience}, run);
}

std::int64_t Stream::append_with(const View& frames, const AppendOptions& options,
                                 const RunOptions& run) {
  return state_->append(frames, options, run);
}

void Stream::skip(std::int64_t count, const RunOptions& run) { state_->skip(count, run); }
void Stream::flush(const RunOptions& run) { state_->flush(run); }
void Stream::close(const RunOptions& run) { state_->close(run); }
const Shape& Stream::frame_shape() const { return state_->frame_shape; }
const Shape& Stream::inner_shape() const { return state_->inner_shape; }
const DataType& Stream::type() const { return state_->type; }
std::int64_t Stream::frames() const { return state_->counters.taken; }
std::int64_t Stream::safe_frames() const { return state_->counters.safe; }
bool Stream::closed() const { return state_->closed(); }
StreamStats Stream::stats() const { return state_->stats(); }

std::vector<std::optional<std::string>> frame_metadata(const Location& location,
                                                       const RunOptions& run) {
  Call call(run);
  return streaming::metadata_of_safe_frames(location, call);
}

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
