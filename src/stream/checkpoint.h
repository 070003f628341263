#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "stream/frame_layout.h"
#include "stream/frame_metadata.h"

namespace headrace::streaming {

inline constexpr const char* kStreamRecordKey = ".headrace-stream/record.json";

// The state that a stream stores in its array until it is closed, so that another stream can resume
// after a crash. docs/internals.md has the format.
struct StreamRecord {
  std::string owner = {};    // A random identifier of the stream that is writing.
  int frame_axes = 0;        // How many of the array's last axes belong to a frame.
  std::int64_t frames = 0;   // The safe frames. Valid only if it agrees with the shape.
  bool moved_index = false;  // On close, the metadata must declare the end index again.
};

// Empty if the array has no record.
std::optional<StreamRecord> read_stream_record(Store& store, Call& call);
// Returns false if `expect` does not hold.
[[nodiscard]] bool write_stream_record(Store& store, const StreamRecord& record,
                                       const Expect& expect, bool sync, Call& call);
// The safe frames of a level whose first array has this shape and this record.
std::int64_t count_safe_frames(const FrameLayout& layout, const Dims& stored_shape,
                               const std::optional<StreamRecord>& record);

// Stores how many frames are safe, in the array's shape and in the StreamRecord, and detects when
// another stream takes the array over. For one thread at a time, except where noted.
//
// Invariants:
// - Frames are counted only after they are stored, so a crash at any moment leaves a valid array.
// - The shape counts whole steps, and is the authority. The record adds the frames of an incomplete
//   step, and is rewritten only when the old or the new count has such a step. A resuming stream
//   uses the record's count only if that has as many whole steps as the shape, so a crash between
//   the two writes is harmless.
// - With several positions, the first array's shape is that authority. It changes first, and a
//   resuming stream gives the others the same.
// - If the first axis does not grow, only the record counts the frames. It then stays until all
//   frames are there.
// - The stream named in the record owns the array. Buckets have no locks, so a new stream takes
//   over by replacing the record. The owner is checked before chunks or the shape are written, and
//   the record is updated only if it has not changed since that check.
class Checkpoint {
 public:
  // Stores the record under a new owner, which makes any earlier stream fail. `stored_steps` is the
  // length of the arrays, if they are known to have the same. `frame_metadata` is null for a
  // coarser level. It and `layout` must outlive this object.
  Checkpoint(const FrameLayout& layout, StreamRecord record,
             std::optional<std::int64_t> stored_steps, FrameMetadataLog* frame_metadata, bool sync,
             Call& call);

  const StreamRecord& record() const { return record_; }
  // Throws ErrorKind::changed if another stream has taken over, or the array has been replaced.
  void check_owner(Call& call) const;
  // Like check_owner(), but relies on a recent successful check. Call it before every write, which
  // could otherwise overwrite the new owner's frames. Thread-safe.
  void check_owner_cached(Call& call) const;
  // Makes the next check_owner_cached() ask the store. Thread-safe.
  void expire_owner_check() { owner_check_expiry_ = Clock::time_point(); }
  // Records that the first `frames` frames are stored. The shape gets the whole steps among them,
  // and with `include_partial_step` also an incomplete last step.
  void store_safe_frames(std::int64_t frames, bool include_partial_step, Call& call);
  // Removes all drafts, and the record unless a later stream needs it.
  void remove(Call& call);

 private:
  // Opens the stored record, and throws unless this stream is its owner.
  std::unique_ptr<Object> open_own_record(Call& call) const;
  void save(const Expect& expect, Call& call);
  [[noreturn]] void fail_taken_over() const;

  const FrameLayout& layout_;
  FrameMetadataLog* const frame_metadata_;
  const bool sync_;
  StreamRecord record_;
  std::optional<std::int64_t> stored_steps_;  // The first axis of the shape, as last stored.
  mutable std::atomic<Clock::time_point> owner_check_expiry_ = Clock::time_point();
  mutable std::mutex owner_check_mutex_;  // Lets one thread ask the store for all.
};

}  // namespace headrace::streaming
