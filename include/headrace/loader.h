// Loading batches of samples from many stores, for training a model.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "headrace/array.h"

namespace headrace {

// One array of each store, and what is done to its samples on their way into a batch.
struct LoaderField {
  std::string name;
  // The array's path below each store. Empty if the stores are the arrays themselves.
  std::string path = {};
  // A sample's axes in their new order, as for numpy.transpose().
  std::optional<Shape> axes = {};
  // By default the stored type, or float32 for integers that are scaled or standardised.
  std::optional<DataType> type = {};
  // A value becomes (value * scale - mean) / deviation. `mean` and `deviation` are each empty, or
  // have one number, or one for each channel.
  double scale = 1;
  std::vector<double> mean = {};
  std::vector<double> deviation = {};
  // An axis of the sample after `axes` is applied. By default, the only axis whose extent is the
  // number of channels.
  std::optional<int> channel_axis = {};
  // The axes along which patches are cut, counted after those that number the samples. By default
  // the last ones, or none if the array has no others.
  std::optional<Shape> patch_axes = {};
};

enum class Shuffle {
  none,
  exact,   // A uniform permutation.
  window,  // Chunks in random order, and their samples mixed within a window.
};

struct LoaderOptions {
  std::vector<LoaderField> fields = {{"data"}};
  // Samples are numbered store by store, in C order over this many leading axes, and then over the
  // patches' positions. By default one, or none with patches.
  std::optional<int> sample_ndim = {};
  // Empty, or the shape of the patches that are cut from each sample.
  Shape patch = {};
  // The distance between the corners of patches. By default the patch's shape, or one for random
  // patches.
  Shape stride = {};
  // Each epoch draws this many of the patches, all different.
  std::optional<std::int64_t> random_patches = {};

  std::int64_t batch_size = 1;
  bool drop_last = false;
  Shuffle shuffle = Shuffle::none;
  // The size of the shuffle window, in samples. The default depends only on the arrays' layout.
  std::optional<std::int64_t> window = {};
  std::uint64_t seed = 0;
  // This loader yields share `rank` of `world_size` of each epoch. All shares have the same number
  // of batches.
  std::int64_t rank = 0;
  std::int64_t world_size = 1;
};

// Batches of samples from any number of stores. Their order is a function of the arrays' layout,
// the options and the epoch's number. Cheap to copy, thread-safe, and usable in a forked child.
class Loader {
 public:
  // Where the fields' paths start, or an array for each field.
  using Input = std::variant<Location, std::vector<Array>>;

  // The type and shape of one field's samples, as stored and as delivered.
  struct Column {
    DataType stored_type;
    Shape stored_shape;
    DataType type;
    Shape shape;
    Shape axes;
    int channel_axis = 0;
  };

  struct Batch {
    std::vector<std::int64_t> indices;  // The samples' numbers.
    // For each field, its samples in C order, aligned to 64 bytes. The caller owns them, and they
    // may outlive the loader. The characters of strings stay valid as long as their views.
    std::vector<std::shared_ptr<void>> values;
  };

  class Epoch;

  // The locations that a pattern with *, ?, [...] or ** matches, in natural order. It is an error
  // if there are none. A location without a pattern matches itself. Local paths are absolute.
  static std::vector<Location> glob(const Location& pattern, const RunOptions& run = {});
  // Opens the stores concurrently, and keeps no file open. Throws if no epoch would fit the limits.
  static Loader open(const std::vector<Input>& stores, const LoaderOptions& options,
                     const RunOptions& run = {});

  std::vector<Column> columns() const;
  // The number of samples in all stores. With patches, each position counts.
  std::int64_t samples() const;
  // The number of batches in an epoch, which is the same for every rank.
  std::int64_t batches() const;
  // Zero unless the shuffle is windowed.
  std::int64_t window() const;
  // A hash of the stores' own names, the arrays' shapes and types, and the chunks that the order
  // depends on.
  std::uint64_t fingerprint() const;
  // For each sample: the number of its store, its position on the leading axes, and a patch's
  // corner.
  std::vector<Shape> locate(const std::vector<std::int64_t>& indices) const;

  // Starts loading an epoch at `first_batch`. A field that is true in `as_stored` is not converted.
  // The limits apply until the epoch ends, and do not count the batches that have been returned.
  Epoch start(std::uint64_t epoch, std::int64_t first_batch = 0, const RunOptions& run = {},
              const std::vector<bool>& as_stored = {}) const;
  // These samples as one batch.
  Batch read(std::vector<std::int64_t> indices, const RunOptions& run = {}) const;
  // All samples in the order of their numbers; with random patches, all that the epoch draws.
  Batch read_all(std::uint64_t epoch = 0, const RunOptions& run = {}) const;

 private:
  struct State;
  explicit Loader(std::shared_ptr<const State> state);

  std::shared_ptr<const State> state_;
};

// An epoch that is being loaded. Destroying it stops that. Thread-safe.
class Loader::Epoch {
 public:
  // Waits for the next batch. Empty at the end, after stop(), and in a forked child. Only the
  // callbacks of `run` are used. An interrupt loses no batch, but any other error ends the epoch.
  std::optional<Batch> next(const RunOptions& run = {}) const;
  // Returns once no thread works for it any more and its memory is free.
  void stop() const;
  // The statistics so far.
  Stats stats() const;

 private:
  friend class Loader;
  struct State;
  explicit Epoch(std::shared_ptr<State> state);

  std::shared_ptr<State> state_;
};

}  // namespace headrace
