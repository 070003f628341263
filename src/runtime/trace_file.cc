#include "runtime/trace_file.h"

#include <algorithm>
#include <array>
#include <iterator>
#include <map>
#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "base/json.h"
#include "base/per_process.h"
#include "headrace/detail/task_trace.h"
#include "headrace/text.h"
#include "headrace/trace.h"

namespace headrace {
namespace {

constexpr std::string_view kTraceOpening =
    "{\"displayTimeUnit\": \"ms\", \"traceEvents\": [\n"
    R"({"name":"process_name","ph":"M","pid":1,"tid":1,"args":{"name":"headrace"}})";
constexpr std::string_view kTraceClosing = "\n]}\n";
// Enough for a few hundred spans in each write, and small enough to need no place in a plan.
constexpr std::size_t kTraceBuffer = 32 * kKiB;
constexpr int kCallsTrack = 1;
// A nested span that is shorter is dropped, and shows as part of the one around it.
constexpr std::chrono::microseconds kMinNestedSpan(10);
// Each time the file grows by this much, a span must be twice as long to be kept. So the file of a
// long call grows only logarithmically.
constexpr std::uint64_t kThinningInterval = 8 * kMiB;

struct OpenTraces {
  std::mutex mutex;  // Guards `files`.
  std::map<std::string, std::weak_ptr<TraceFile>> files;
};

constinit std::atomic<std::uint64_t> traces_opened = 0;
constinit std::atomic<int> last_track = kCallsTrack;

// A worker's name comes from outside, and may hold any character.
std::string json_string(std::string_view name) { return dump_json(printable(name)); }

// Every file format that holds arrays has a zero among its first bytes, and no text has.
bool holds_binary_data(const os::File& file) {
  std::array<std::byte, 512> head;
  return as_text(Bytes(head).first(file.read(0, head))).find('\0') != std::string_view::npos;
}

os::File open_for_trace(const std::string& path, std::optional<FileLock>& lock) {
  const auto refuse = [&](ErrorKind kind, std::string_view why) {
    fail(kind, "{}: cannot write the trace here: {}", path, why);
  };
  if (path.empty() || path.find('\0') != std::string::npos) {
    fail(ErrorKind::invalid_argument, "the trace needs the name of a file");
  }
  const auto status = os::status(path);
  if (status && status->type != os::FileType::regular) {
    refuse(ErrorKind::invalid_argument, "it is no ordinary file");
  }
  auto file = status ? os::File::open(path, os::File::Use::update) : os::File::create(path);
  if (!file) fail(ErrorKind::not_found, "{}: cannot write the trace here: no such folder", path);
  const std::string real = os::canonical(path);
  lock = FileLock::try_take(real, os::file_system(real).networked);
  if (!lock) {
    refuse(ErrorKind::already_exists, "another process is writing it. Give each its own file.");
  }
  if (holds_binary_data(*file)) {
    refuse(ErrorKind::already_exists, "it holds other data. Choose another name.");
  }
  const std::string empty = fmt::format("{}{}", kTraceOpening, kTraceClosing);
  file->write(0, as_bytes(empty));
  file->resize(empty.size());
  return std::move(*file);
}

}  // namespace

Trace::Trace(const std::string& path) : file_(TraceFile::at(path)) {}

TaskTrace::TaskTrace(const std::string& path) : file_(TraceFile::at(path)) {}

void TaskTrace::add(const std::string& name, const std::string& worker,
                    std::chrono::system_clock::time_point start, const Stats& stats) const {
  const auto age = std::chrono::system_clock::now() - start;
  file_->end_task(name, worker, Clock::now() - std::chrono::duration_cast<Clock::duration>(age),
                  stats);
}

std::optional<std::string> TaskTrace::failure() const { return file_->failure(); }

std::shared_ptr<TraceFile> TraceFile::at(const std::string& path) {
  auto& open = per_process<OpenTraces>();
  const std::string key = path.empty() ? path : os::absolute(path);
  const std::scoped_lock lock(open.mutex);
  std::erase_if(open.files, [](const auto& entry) { return entry.second.expired(); });
  auto file = open.files[key].lock();
  if (!file) open.files[key] = file = std::make_shared<TraceFile>(path);
  return file;
}

TraceFile::TraceFile(const std::string& path)
    : process_(&per_process<OpenTraces>()),
      serial_(++traces_opened),
      file_(open_for_trace(path, lock_)),
      size_(kTraceOpening.size()) {
  name_track(kCallsTrack, "calls");
}

bool TraceFile::inherited() const { return process_ != &per_process<OpenTraces>(); }

double TraceFile::microseconds(Clock::time_point time) const {
  return std::chrono::duration<double, std::micro>(time - origin_).count();
}

void TraceFile::name_track(int track, std::string_view name) {
  fmt::format_to(std::back_inserter(buffer_),
                 R"({}{{"name":"thread_name","ph":"M","pid":1,"tid":{},"args":{{"name":{}}}}})",
                 ",\n", track, json_string(name));
}

void TraceFile::span(std::string_view name, std::string_view role, Clock::time_point start,
                     Clock::time_point end, bool nested, std::string_view details) {
  if (end - start < min_span_.load() || (nested && end - start < kMinNestedSpan)) return;
  if (inherited()) return;
  thread_local const int track = ++last_track;
  thread_local std::uint64_t named_in = 0;
  const std::scoped_lock lock(mutex_);
  if (std::exchange(named_in, serial_) != serial_) name_track(track, role);
  fmt::format_to(std::back_inserter(buffer_),
                 R"({}{{"name":"{}","ph":"X","pid":1,"tid":{},"ts":{:.3f},"dur":{:.3f}{}{}}})",
                 ",\n", name, track, microseconds(start), microseconds(end) - microseconds(start),
                 details.empty() ? "" : R"(,"args":)", details);
  if (buffer_.size() >= kTraceBuffer || end - flushed_ > std::chrono::seconds(1)) flush();
}

void TraceFile::sample(Counters& counters, Clock::time_point now) {
  auto due = next_sample_.load();
  // The pause grows with the trace's age, so the number of samples grows only logarithmically.
  const auto pause =
      std::max<Clock::duration>(std::chrono::milliseconds(10), (now - origin_) / 200);
  if (now < due || !next_sample_.compare_exchange_strong(due, now + pause) || inherited()) return;
  const std::scoped_lock lock(mutex_);
  fmt::format_to(std::back_inserter(buffer_),
                 R"({}{{"name":"bytes","ph":"C","pid":1,"tid":1,"ts":{:.3f},)"
                 R"("args":{{"read":{},"decoded":{},"written":{}}}}})",
                 ",\n", microseconds(now), counters.bytes_read.get(), counters.bytes_decoded.get(),
                 counters.bytes_written.get());
  if (buffer_.size() >= kTraceBuffer) flush();
}

void TraceFile::end_call(Clock::time_point start, const Stats& stats) {
  if (inherited()) return;
  const std::scoped_lock lock(mutex_);
  write_stats_span("call", kCallsTrack, start, stats);
}

void TraceFile::end_task(std::string_view name, const std::string& worker, Clock::time_point start,
                         const Stats& stats) {
  if (inherited()) return;
  const std::scoped_lock lock(mutex_);
  const auto [track, is_new] = worker_tracks_.try_emplace(worker);
  if (is_new) {
    track->second = ++last_track;
    name_track(track->second, worker);
  }
  write_stats_span(name, track->second, start, stats);
}

void TraceFile::write_stats_span(std::string_view name, int track, Clock::time_point start,
                                 const Stats& stats) {
  fmt::format_to(std::back_inserter(buffer_),
                 R"({}{{"name":{},"ph":"X","pid":1,"tid":{},"ts":{:.3f},"dur":{:.3f},)"
                 R"("args":{}}})",
                 ",\n", json_string(name), track, std::max(microseconds(start), 0.0),
                 stats.seconds * 1e6, to_json(stats));
  flush();
}

std::optional<std::string> TraceFile::failure() {
  if (inherited()) return std::nullopt;
  const std::scoped_lock lock(mutex_);
  return failure_;
}

void TraceFile::flush() {
  const std::size_t events = buffer_.size();
  buffer_ += kTraceClosing;
  try {
    if (!failure_) file_.write(size_, as_bytes(buffer_));
    size_ += events;
  } catch (const Error& error) {
    failure_ = error.what();
    try {
      file_.resize(size_ + kTraceClosing.size());
      file_.write(size_, as_bytes(kTraceClosing));
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the first error is the one to tell.
    }
  }
  buffer_.clear();
  flushed_ = Clock::now();
  if (const auto doublings = std::min<std::uint64_t>(size_ / kThinningInterval, 24);
      doublings > 0) {
    min_span_ = kMinNestedSpan * (1 << doublings);
  }
}

}  // namespace headrace
