// The metadata of single frames, in numbered JSON Lines files beside the data. docs/internals.md
// has the format.
#pragma once

#include <cstdint>
#include <deque>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "store/store.h"

namespace headrace::streaming {

// Returns the text as one line. Throws ErrorKind::invalid_argument unless it is a JSON object of a
// size that the log takes.
std::string normalize_frame_metadata(const std::string& text);
bool has_frame_metadata(Store& root, Call& call);
// Returns the metadata of the first `frames` frames.
std::vector<std::optional<std::string>> read_frame_metadata(Store& root, std::int64_t frames,
                                                            Call& call);

// Collects entries in the order of their frames, and stores them. Thread-safe.
//
// Invariants:
// - An entry is added before its frame is, and store() runs before any frame is counted as safe. So
//   the files may be ahead of the safe frames, but never behind.
// - No store can append to an object, so the last file is replaced whole until it is full.
// - The files are numbered without gaps, so readers need no listing. One that a resumed stream
//   discards is emptied and not removed, since a bucket may forbid that.
class FrameMetadataLog {
 public:
  // The most that the log holds in memory: its backlog, and the file that is being written.
  static constexpr std::size_t kMemory = 2 * kMiB;

  // `staging` is the folder in `root` for drafts.
  FrameMetadataLog(Store& root, std::string staging, bool sync);

  // For an existing stream. Discards the stored entries of the frames from `frames` on.
  void resume(std::int64_t frames, Call& call);
  // `metadata` comes from normalize_frame_metadata().
  void add(std::int64_t frame, const std::string& metadata);
  void add_skipped(std::int64_t first, std::int64_t count);
  // Whether store() must run before more is added.
  bool backlog_is_full();
  // Stores all that has been added, durably if sync is on.
  void store(Call& call);

 private:
  void add_line(std::string line);
  void write_current_file(Call& call);  // Needs file_mutex_.

  Store& root_;
  const std::string staging_;
  const bool sync_;

  std::mutex file_mutex_;  // Guards the next three, and is held while a file is written.
  std::int64_t file_number_ = 0;
  std::string file_lines_;
  bool file_is_unsaved_ = false;  // Its last write failed.
  std::mutex backlog_mutex_;      // Guards the next two. It may be taken under file_mutex_.
  std::deque<std::string> backlog_;
  std::size_t backlog_size_ = 0;
};

}  // namespace headrace::streaming
