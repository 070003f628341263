#include "stream/frame_metadata.h"

#include <nlohmann/json.hpp>

#include "base/os/os.h"
#include "base/strings.h"
#include "format/document.h"
#include "headrace/text.h"
#include "node/stream_files.h"
#include "runtime/wait.h"

namespace headrace::streaming {
namespace {

constexpr int kFrameMetadataVersion = 1;
// A file is full at this size. Larger ones would be fewer, but each publication rewrites the last.
constexpr std::size_t kFullMetadataFileSize = 256 * kKiB;
constexpr std::size_t kMaxMetadataEntrySize = 256 * kKiB;
constexpr std::size_t kMaxMetadataBacklog = 512 * kKiB;

// Visits each entry of a stored file, with its frame and its text. Returns false if there is no
// such file.
bool for_each_entry(Store& root, std::int64_t number, Call& call,
                    FunctionRef<void(std::int64_t, const Json&, std::string_view)> visit) {
  const std::string key = frame_metadata_key(number);
  const Document file = read_document(root, key, call);
  with_document_context(root, key, [&] {
    bool has_header = false;
    for (const std::string_view line : split(file.text, '\n')) {
      if (trim(line).empty()) continue;
      const Json json = parse_json(line);
      const char* const name = has_header ? "frame" : "headrace_frame_metadata";
      const std::int64_t value = as_integer(member(json, name), name);
      if (!std::exchange(has_header, true)) {
        if (value == kFrameMetadataVersion) continue;
        fail(ErrorKind::unsupported, "was written by a later version of headrace. Use that one.");
      }
      if (value < 0) fail(ErrorKind::damaged, "has a negative frame number");
      visit(value, json, line);
    }
    if (file && !has_header) fail(ErrorKind::damaged, "is empty");
  });
  return static_cast<bool>(file);
}

// The files have no gaps, so a doubling search finds the last in few requests.
std::int64_t count_metadata_files(Store& root, Call& call) {
  std::int64_t count = 0;
  for (std::int64_t step = 1; step > 0;) {
    const bool exists = root.open(frame_metadata_key(count + step - 1), {}, call) != nullptr;
    if (exists) count += step;
    step = exists ? 2 * step : step / 2;
  }
  return count;
}

std::string skipped_line(std::int64_t first, std::int64_t count) {
  return fmt::format("{{\"frame\":{},\"skipped\":{}}}\n", first, count);
}

}  // namespace

std::string normalize_frame_metadata(const std::string& text) {
  if (text.size() > kMaxMetadataEntrySize) {
    fail(ErrorKind::invalid_argument, "a frame's metadata has {}, and may have at most {}",
         format_size(text.size()), format_size(kMaxMetadataEntrySize));
  }
  try {
    const Json json = parse_json(text);
    if (!json.is_object()) fail(ErrorKind::invalid_argument, "is not a JSON object");
    std::string line = dump_json(json, -1, NonFinite::bare);
    // An entry nests it one level deeper, and must still be readable.
    static_cast<void>(parse_json('[' + line + ']'));
    return line;
  } catch (const Error& error) {
    fail(ErrorKind::invalid_argument, "a frame's metadata: {}", error.what());
  }
}

bool has_frame_metadata(Store& root, Call& call) {
  return root.open(frame_metadata_key(0), {}, call) != nullptr;
}

std::vector<std::optional<std::string>> read_frame_metadata(Store& root, std::int64_t frames,
                                                            Call& call) {
  if (static_cast<std::uint64_t>(frames) >
      os::usable_memory() / sizeof(std::optional<std::string>)) {
    fail(ErrorKind::memory, "{}: a list of its {} frames would not fit in memory", root.name(),
         frames);
  }
  std::vector<std::optional<std::string>> entries(frames);
  const auto keep = [&](std::int64_t frame, const Json& entry, std::string_view /*line*/) {
    const Json* const metadata = find_member(entry, "metadata");
    if (metadata != nullptr && frame < frames)
      entries[frame] = dump_json(*metadata, -1, NonFinite::bare);
  };
  for (std::int64_t number = 0; for_each_entry(root, number, call, keep); ++number) call.check();
  return entries;
}

FrameMetadataLog::FrameMetadataLog(Store& root, std::string staging, bool sync)
    : root_(root), staging_(std::move(staging)), sync_(sync) {}

void FrameMetadataLog::resume(std::int64_t frames, Call& call) {
  const std::scoped_lock lock(file_mutex_);
  bool discards = false;
  const auto keep = [&](std::int64_t frame, const Json& entry, std::string_view line) {
    const Json* const skipped = find_member(entry, "skipped");
    if (frame >= frames) {
      discards = true;
    } else if (skipped != nullptr && as_integer(*skipped, "skipped") > frames - frame) {
      discards = true;
      file_lines_ += skipped_line(frame, frames - frame);
    } else {
      file_lines_.append(line) += '\n';
    }
  };
  for (std::int64_t files = count_metadata_files(root_, call); files > 0 && file_lines_.empty();) {
    file_number_ = --files;
    for_each_entry(root_, file_number_, call, keep);
    if (std::exchange(discards, false)) write_current_file(call);
  }
}

void FrameMetadataLog::add(std::int64_t frame, const std::string& metadata) {
  add_line(fmt::format("{{\"frame\":{},\"metadata\":{}}}\n", frame, metadata));
}

void FrameMetadataLog::add_skipped(std::int64_t first, std::int64_t count) {
  add_line(skipped_line(first, count));
}

void FrameMetadataLog::add_line(std::string line) {
  const std::scoped_lock lock(backlog_mutex_);
  backlog_size_ += sizeof(std::string) + line.size();
  backlog_.push_back(std::move(line));
}

bool FrameMetadataLog::backlog_is_full() {
  const std::scoped_lock lock(backlog_mutex_);
  return backlog_size_ >= kMaxMetadataBacklog;
}

void FrameMetadataLog::store(Call& call) {
  const std::scoped_lock file_lock(file_mutex_);
  std::unique_lock lock(backlog_mutex_);
  // Only what is there now, so that a fast camera cannot keep this going.
  for (std::size_t left = backlog_.size(); left > 0 || file_is_unsaved_;) {
    if (!file_is_unsaved_ && file_lines_.size() >= kFullMetadataFileSize) {
      ++file_number_;
      file_lines_.clear();
    }
    for (; left > 0 && file_lines_.size() < kFullMetadataFileSize; --left) {
      file_lines_ += backlog_.front();
      backlog_size_ -= sizeof(std::string) + backlog_.front().size();
      backlog_.pop_front();
    }
    const ScopedUnlock unlocked(lock);
    write_current_file(call);
  }
}

void FrameMetadataLog::write_current_file(Call& call) {
  file_is_unsaved_ = true;
  const std::string key = frame_metadata_key(file_number_);
  const std::string text =
      fmt::format("{{\"headrace_frame_metadata\":{}}}\n{}", kFrameMetadataVersion, file_lines_);
  if (!write_document(root_, key, text, Expect::anything(),
                      {.staging = staging_, .durable = sync_, .uncontended = true}, call)) {
    fail(ErrorKind::changed, "{}: someone else is writing it", root_.name(key));
  }
  file_is_unsaved_ = false;
}

}  // namespace headrace::streaming
