#include "headrace/stream.h"

#include <thread>

#include "engine/selected_region.h"
#include "headrace/text.h"
#include "runtime/timing.h"
#include "stream/open_stream.h"

namespace headrace {
namespace {

using streaming::FrameCounters;
using streaming::FrameLayout;
using streaming::OpenStream;
using streaming::this_process;
using streaming::Waiter;

constexpr std::chrono::milliseconds kStreamReportInterval(100);
// Between two looks for an interrupt, a stack is copied this far.
constexpr std::size_t kLongestStreamCopy = 32 * kMiB;

double in_seconds(Clock::duration time) { return Stream::Seconds(time).count(); }

}  // namespace

class Stream::State {
 public:
  State(const Location& location, const StreamSpec& spec, const RunOptions& run)
      : open_(std::make_unique<OpenStream>(location, spec, run, counters)),
        name_(open_->frame_layout().store->name()),
        frame_size_(open_->frame_layout().frame_size),
        frames_at_start_(counters.taken) {
    const FrameLayout& frame_layout = open_->frame_layout();
    frame_shape = frame_layout.frame_shape();
    inner_shape.assign(frame_layout.grid().shape.begin() + 1,
                       frame_layout.grid().shape.begin() + frame_layout.leading);
    type = frame_layout.metadata.type;
  }

  bool is_inherited() const { return process_ != this_process(); }
  bool close_was_called() const { return closing_; }

  std::int64_t append(const View& frames, std::optional<Seconds> patience, const RunOptions& run) {
    Values values = as_stack(frames);
    const std::int64_t count = frames.shape.size() > frame_shape.size() ? frames.shape[0] : 1;
    Caller caller = {*this, run};
    Waiter& waiter = caller.waiter;
    // Longer waits than this would overflow the clock.
    if (patience && *patience < std::chrono::years(100))
      waiter.deadline = Clock::now() + std::chrono::ceil<Clock::duration>(*patience);
    std::int64_t taken = 0;
    in_turn(waiter, [&] {
      require_open();
      if (count > open_->frame_layout().most_frames() - counters.taken)
        fail(ErrorKind::invalid_argument, "{}: cannot hold {} more frames", name_, count);
      const auto most = static_cast<std::int64_t>(ceil_div(kLongestStreamCopy, frame_size_));
      const Stall stall = {*this, waiter};
      guarded(caller, [&] {
        while (taken < count) {
          if (taken > 0) caller();
          const auto more =
              open_->pyramid_writer().take(values, std::min(count - taken, most), waiter);
          if (more == 0) break;
          taken += more;
          values.offset += more * values.strides[0];
        }
      });
    });
    report(run, false);
    return taken;
  }

  void flush(const RunOptions& run) {
    Caller caller = {*this, run};
    Waiter& waiter = caller.waiter;
    in_turn(waiter, [&] {
      require_open();
      guarded(caller, [&] { open_->pyramid_writer().flush(waiter); });
    });
  }

  void close(const RunOptions& run) {
    Caller caller = {*this, run};
    Waiter& waiter = caller.waiter;
    in_turn(waiter, [&] {
      if (!open_) return;
      closing_ = true;
      const std::int64_t step = open_->frame_layout().step_frames;
      try {
        if (failure_) throw Error(*failure_);
        guarded(caller, [&] { open_->close(waiter); });
        report(run, true);
      } catch (...) {
        if (failure_) let_go();
        throw;
      }
      let_go();
      if (const std::int64_t begun = counters.taken % step; begun != 0 && run.log) {
        run.log(LogLevel::warning,
                fmt::format("{}: the last step has only {} of its {} frames, and fill for the rest",
                            name_, begun, step));
      }
    });
  }

  bool closed() {
    require_own();
    const std::scoped_lock lock(mutex_);
    return !open_;
  }

  StreamStats stats() {
    require_own();
    const std::scoped_lock lock(mutex_);
    return open_ ? measure() : stats_;
  }

  FrameCounters counters;
  Shape frame_shape;
  Shape inner_shape;
  DataType type;

 private:
  // One call's callbacks, which run while it waits.
  struct Caller {
    void operator()() const {
      if (Clock::now() - last_poll < Call::kPollInterval) return;
      has_thrown = true;
      if (run.interrupted && run.interrupted()) throw Error(ErrorKind::interrupted, "interrupted");
      state.report(run, false);
      has_thrown = false;
      last_poll = Clock::now();
    }

    State& state;
    const RunOptions& run;
    Waiter waiter = {*this};
    mutable Clock::time_point last_poll = Clock::now();
    mutable bool has_thrown = false;
  };

  // Counts an append, however it ends.
  struct Stall {
    State& state;
    const Waiter& waiter;
    const Clock::time_point start = Clock::now();

    ~Stall() {
      if (waiter.waited > Clock::duration())
        state.open_->call().timing().add(Work::memory, waiter.waited);
      const std::scoped_lock lock(state.mutex_);
      if (!state.first_append_) state.first_append_ = start;
      StreamStats& stats = state.stats_;
      stats.stall_seconds += in_seconds(waiter.waited);
      stats.longest_stall = std::max(stats.longest_stall, in_seconds(waiter.waited));
      stats.peak_backlog =
          std::max(stats.peak_backlog, state.counters.taken - state.counters.written);
    }
  };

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

  void require_own() const {
    if (is_inherited()) {
      fail(ErrorKind::invalid_argument,
           "{}: a stream can be used only by the process that opened it", name_);
    }
  }

  void require_open() const {
    if (failure_) throw Error(*failure_);
    if (closing_) fail(ErrorKind::invalid_argument, "{}: the stream is closed", name_);
  }

  // Runs `work` once no other call is under way, unless the time is up first.
  void in_turn(Waiter& waiter, FunctionRef<void()> work) {
    require_own();
    std::unique_lock lock(mutex_);
    if (user_ == std::this_thread::get_id()) {
      fail(ErrorKind::invalid_argument,
           "{}: a signal handler or callback cannot use the stream that it interrupts", name_);
    }
    if (!waiter.wait(lock, turn_ended_, [&] { return user_ == std::thread::id(); })) return;
    user_ = std::this_thread::get_id();
    lock.unlock();
    std::exception_ptr error;
    try {
      work();
    } catch (...) {
      error = std::current_exception();
    }
    lock.lock();
    user_ = {};
    turn_ended_.notify_one();
    if (error) std::rethrow_exception(error);
  }

  // Whatever `work` throws ends the stream, unless it comes from the caller's own callbacks.
  void guarded(Caller& caller, FunctionRef<void()> work) {
    try {
      return work();
    } catch (...) {
      if (caller.has_thrown) throw;
      const Error cause = current_error();
      const auto note = [&] {
        std::string_view text = cause.what();
        if (text.ends_with('.')) text.remove_suffix(1);
        failure_.emplace(cause.kind(),
                         fmt::format("{}. {} frames are safe, of {} taken.", text,
                                     counters.safe.load(), counters.taken.load()),
                         cause.system_code());
      };
      note();
      caller.waiter.deadline.reset();
      open_->pyramid_writer().salvage(caller.waiter);
      note();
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

  void report(const RunOptions& run, bool last) {
    if (!run.progress) return;
    std::unique_lock lock(mutex_);
    const auto now = Clock::now();
    if (!open_ || (!last && now - last_report_ < kStreamReportInterval)) return;
    last_report_ = now;
    const Progress progress = {.activity = "streaming",
                               .done = (counters.taken - frames_at_start_) * frame_size_,
                               .memory = open_->memory()};
    lock.unlock();
    run.progress(progress);
  }

  // Needs mutex_.
  StreamStats measure() const {
    StreamStats stats = stats_;
    static_cast<Stats&>(stats) = open_->stats();
    const std::int64_t written = counters.written;
    stats.backlog = counters.taken - written;
    stats.frames = counters.taken - frames_at_start_;
    if (first_append_) {
      stats.frames_per_second =
          static_cast<double>(stats.frames) / in_seconds(Clock::now() - *first_append_);
    }
    return stats;
  }

  void let_go() {
    std::unique_lock lock(mutex_);
    stats_ = measure();
    const std::unique_ptr<OpenStream> ended = std::move(open_);
    lock.unlock();
  }

  std::mutex mutex_;  // Guards changes to open_, and all from user_ on.
  std::unique_ptr<OpenStream> open_;
  const std::string name_;
  const std::size_t frame_size_;
  const std::int64_t frames_at_start_;
  const void* const process_ = this_process();
  // These two are for the call whose turn it is.
  bool closing_ = false;
  std::optional<Error> failure_;

  std::thread::id user_;
  std::condition_variable turn_ended_;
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
  // Its threads and its locks are the parent's.
  if (state_->is_inherited()) {
    [[maybe_unused]] const State* const parents = state_.release();
    return;
  }
  try {
    if (!state_->close_was_called()) close();
  } catch (...) {  // NOLINT(bugprone-empty-catch): close() is there for those who want to know.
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
