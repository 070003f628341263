// Saving frames as they are acquired.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "headrace/copy.h"

namespace headrace {

// The array has the shape (steps, inner_shape..., frame_shape...), and its first axis grows.
struct StreamSpec {
  // `frame_shape` and `type` may be left out only when appending to an existing array.
  std::optional<Shape> frame_shape = {};
  std::optional<DataType> type = {};
  // Fixed axes, such as channel and z, which the frames fill in C order.
  Shape inner_shape = {};
  // Chunks and shards have all of the array's axes.
  Layout layout = {};
  DimensionNames dims = {};
  std::string attributes = "{}";  // A JSON object.
  // Makes the location an OME-Zarr image, whose levels grow together.
  std::optional<Pyramid> pyramid = {};
  // Continues an existing array after its last safe frame, and keeps its layout.
  bool append = false;
  // Replaces an array, a group or an unfinished copy at the location, and nothing else.
  bool overwrite = false;
};

struct StreamStats : Stats {
  std::int64_t frames = 0;       // Accepted since the stream was opened.
  double frames_per_second = 0;  // From the first append on.
  std::int64_t backlog = 0;      // Frames accepted, but not yet encoded and written.
  std::int64_t peak_backlog = 0;
  double stall_seconds = 0;  // The total time that appends have waited for memory.
  double longest_stall = 0;  // The longest such wait, in seconds.
};

std::string to_json(const StreamStats& stats);

// Saves frames as they arrive. They are encoded and written in the background, and other programs
// can read the array meanwhile. Thread-safe, but of no use in a forked child.
//
// The limits are those given at the start; later calls take only the callbacks from their `run`.
// Once a write has failed, append(), flush() and close() throw that error, which says how many
// frames are safe. Any other error leaves the stream as it was.
class Stream {
 public:
  using Seconds = std::chrono::duration<double>;

  // With RunOptions::whole_process, memory is left for the caller to hold one frame, or 1 MiB of
  // small ones.
  Stream(const Location& location, const StreamSpec& spec, const RunOptions& run = {});
  Stream(Stream&& other) noexcept;
  Stream& operator=(Stream&& other) noexcept;
  // Calls close() if nobody has, since an acquisition cannot be repeated. Errors are ignored.
  ~Stream();

  // Copies one frame, or a stack of them along a first axis. Waits while memory is full. If that is
  // interrupted, frames() tells how much of a stack was taken.
  void append(const View& frames, const RunOptions& run = {});
  // The same, but it gives up after waiting this long. Returns how many frames it took.
  [[nodiscard]] std::int64_t try_append(const View& frames, Seconds patience,
                                        const RunOptions& run = {});
  // Makes all frames so far safe: see safe_frames().
  void flush(const RunOptions& run = {});
  // Flushes, and removes the stream's own files. It can be called again after an interrupt.
  void close(const RunOptions& run = {});

  const Shape& frame_shape() const;
  const Shape& inner_shape() const;
  const DataType& type() const;
  // The array's frames so far, with those that it had at the start.
  std::int64_t frames() const;
  // How many of those would survive a kill or, with sync on, a power cut.
  std::int64_t safe_frames() const;
  bool closed() const;
  StreamStats stats() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace headrace
