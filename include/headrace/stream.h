// Saving frames as they are acquired.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "headrace/copy.h"

namespace headrace {

// One place of the stage, which gets an image of its own.
struct Position {
  // A well such as "A/1", a field of view in one such as "A/1/0", or any other name.
  std::string name;
  // Where the image's first voxel lies along "x", "y" and "z", in micrometres. Any may be absent.
  std::map<std::string, double> stage = {};
};

// Frames fill the shape (steps, inner_shape..., frame_shape...) in C order, and its first axis
// grows. An array has that shape. OME-Zarr images have the axes in the order that OME-Zarr
// requires, and each index of the axis "p" is an image of its own.
struct StreamSpec {
  bool describes_image() const { return pyramid || !positions.empty() || !channels.empty(); }

  // `frame_shape` and `type` may be left out only when appending to an existing array.
  std::optional<Shape> frame_shape = {};
  std::optional<DataType> type = {};
  // Fixed axes, such as channel and z, which the frames fill in C order.
  Shape inner_shape = {};
  // Chunks and shards have all axes, in the order of `dims`. They may leave out "p".
  Layout layout = {};
  // In the order of acquisition. A single name may hold a letter for each axis, as "tpczyx" does.
  DimensionNames dims = {};
  std::string attributes = "{}";  // A JSON object.
  // Makes the location an OME-Zarr image, whose levels grow together.
  std::optional<Pyramid> pyramid = {};
  // Continues an existing array after its last safe frame, and keeps its layout.
  bool append = false;
  // Replaces an array, a group or an unfinished copy at the location, and nothing else.
  bool overwrite = false;
  // One for each index of the axis "p". They make the location an OME-Zarr plate if all are wells,
  // and otherwise a series of images.
  std::vector<Position> positions = {};
  // As CopyOptions::channels. They make the location an OME-Zarr image.
  std::vector<std::string> channels = {};
};

struct AppendOptions {
  // Empty, or for each frame a JSON object or an empty string. It is safe when its frame is.
  std::vector<std::string> metadata = {};
  // If set, the frames are borrowed and not copied. They must not change until the stream has
  // released this pointer, which it does on any thread once they are written. That may take until
  // their chunks are full, or until flush() or close(). The deleter must not call the stream.
  std::shared_ptr<const void> owner = {};
  // How long to wait while memory is full. By default there is no limit.
  std::optional<std::chrono::duration<double>> timeout = {};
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
  // The general form of those two. Returns how many frames it took.
  std::int64_t append_with(const View& frames, const AppendOptions& options,
                           const RunOptions& run = {});
  // Passes over frames that the camera dropped. They get the fill value.
  void skip(std::int64_t count, const RunOptions& run = {});
  // Makes all frames so far safe: see safe_frames().
  void flush(const RunOptions& run = {});
  // Flushes, and removes the stream's temporary files. It can be called again after an interrupt.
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

// For each safe frame of the stream at this location, in the order of acquisition: its metadata as
// a JSON object, or nothing. The stream may still be open.
std::vector<std::optional<std::string>> frame_metadata(const Location& location,
                                                       const RunOptions& run = {});

}  // namespace headrace
