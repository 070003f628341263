#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "headrace/layout.h"
#include "headrace/location.h"
#include "headrace/run.h"
#include "headrace/selection.h"
#include "headrace/stats.h"
#include "headrace/view.h"

namespace headrace {

// A name for each axis, or none at all.
using DimensionNames = std::vector<std::optional<std::string>>;

// Describes the array that Array::create() makes.
struct ArraySpec {
  Shape shape;
  DataType type;
  Layout layout = {};
  // The bytes of one value, or a string's characters. Empty means zero.
  std::vector<std::byte> fill_value = {};
  DimensionNames dims = {};
  std::string attributes = "{}";  // A JSON object.
  // Replaces an array, a group or an unfinished copy at the location, and nothing else.
  bool overwrite = false;
};

// A handle to a stored array. It is cheap to copy, and usable in a forked child. Any number of
// threads and processes may read and write concurrently, even within one chunk or shard. The
// non-const methods update only this handle, and must not run concurrently with any other use of
// it.
//
// A read sees everything that was stored before it began. Once the array has been removed, or
// replaced by one of another type or layout, the handle throws ErrorKind::changed.
class Array {
 public:
  enum class Mode { read, read_write };

  static Array open(const Location& location, Mode mode = Mode::read, const RunOptions& run = {});
  static Array create(const Location& location, const ArraySpec& spec, const RunOptions& run = {});

  // Local paths are absolute.
  const Location& location() const;
  Mode mode() const;
  std::string format() const;
  Shape shape() const;
  DataType type() const;
  Shape chunks() const;
  std::optional<Shape> shards() const;
  // Such as "blosc-lz4:5" or "shuffle+gzip:4". It leaves out a crc32c after the compressor.
  std::string codec() const;
  // Whether a codec checks each chunk as it is read.
  bool checksum() const;
  // As in ArraySpec. Zarr v2 may state none, and absent chunks then read as zeros or NaT.
  std::optional<std::vector<std::byte>> fill_value() const;
  DimensionNames dims() const;
  // A JSON object. NaN and Infinity are unquoted if they are stored that way.
  std::string attributes() const;

  // The shape of what `selection` picks.
  Shape selected_shape(const Selection& selection) const;

  // The views and `values` must have the array's type and the selected shape.
  Stats read(const Selection& selection, const MutableView& out, const RunOptions& run = {}) const;
  Stats write(const Selection& selection, const View& values, const RunOptions& run = {}) const;
  Stats write(const Selection& selection, const Array& values, const RunOptions& run = {}) const;

  // Values that fall outside are erased, so that they read as fill if the array grows again.
  void resize(const Shape& shape, const RunOptions& run = {});
  // Adds `count` positions to the end of the axis, as it is stored now, and returns the first.
  // Callers that grow an array concurrently each get positions of their own.
  std::int64_t grow(int axis, std::int64_t count, const RunOptions& run = {});
  // Sets the members of the JSON object `set`, and removes those named in `remove`.
  void update_attributes(const std::string& set, const std::vector<std::string>& remove = {},
                         const RunOptions& run = {});

  // For the library's own use.
  struct State;
  explicit Array(std::shared_ptr<const State> state);
  const State& state() const { return *state_; }

 private:
  std::shared_ptr<const State> state_;
};

}  // namespace headrace
