#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "stream/frame_layout.h"

namespace headrace::streaming {

inline constexpr const char* kStreamRecordKey = ".headrace-stream/record.json";

// What a stream keeps in its array until it is closed. docs/internals.md has the format.
struct StreamRecord {
  std::string owner = {};
  int frame_axes = 0;
  std::int64_t frames = 0;   // Counts only while it agrees with the shape.
  bool moved_index = false;  // The metadata is to name the usual index again at the end.
};

std::optional<StreamRecord> read_stream_record(Store& store, Call& call);

// Says in the store how many frames are safe. For one thread at a time.
class Checkpoint {
 public:
  // Stores the record under a new owner, which stops any stream that had the array.
  Checkpoint(const FrameLayout& layout, StreamRecord record, bool sync, Call& call);

  const StreamRecord& record() const { return record_; }
  // Throws ErrorKind::changed if another stream has taken over, or the array has been replaced.
  void check_owner(Call& call) const;
  // The same, unless that was found out a moment ago and not doubted since. It comes before all
  // writes, which would replace the other stream's frames. These two are for any thread.
  void check_owner_cached(Call& call) const;
  void expire_owner_check() { owner_check_expiry_ = Clock::time_point(); }
  // The shape gets the whole steps among these frames, or with `include_partial_step` all that are
  // begun.
  void store_safe_frames(std::int64_t frames, bool include_partial_step, Call& call);
  // Removes the record and all drafts.
  void remove(Call& call);

 private:
  std::unique_ptr<Object> open_own_record(Call& call) const;
  void save(const Expect& expect, Call& call);
  [[noreturn]] void fail_taken_over() const;

  const FrameLayout& layout_;
  const bool sync_;
  StreamRecord record_;
  std::optional<std::int64_t> stored_steps_;  // As last stored.
  mutable std::atomic<Clock::time_point> owner_check_expiry_ = Clock::time_point();
  mutable std::mutex owner_check_mutex_;  // Lets one thread ask the store for all.
};

}  // namespace headrace::streaming
