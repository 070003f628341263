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

// What happens where a patch would extend beyond its array.
enum class Edge {
  drop,   // There is no such patch.
  pad,    // The rest of it has the fill value.
  shift,  // It moves back until it fits, and is padded only if the array is thinner than it.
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

  Edge edge = Edge::drop;
  // A windowed shuffle keeps at least this many neighbouring patches together, along each axis of
  // the patch. One number serves for all axes.
  Shape block = {};

  // A local folder in which the compressed chunks of remote stores are kept. Processes may share
  // it.
  std::optional<std::string> cache = {};
  // The most bytes in that folder. By default half of what its disk has room for.
  std::optional<std::uint64_t> cache_size = {};
};

// Which of the stores' samples a loader uses, and how often.
struct SampleSelection {
  struct Range {
    std::int64_t first = 0;
    std::int64_t count = 0;
  };

  // The samples' numbers: all, a range, or a list in any order and with any repeats.
  std::variant<std::monostate, Range, std::vector<std::int64_t>> indices = {};
  // With any of the next three, an epoch draws from those samples with replacement. Weights are
  // relative probabilities: either one for each selected sample, or one for each store, whose
  // selected samples are then equally likely.
  std::optional<std::vector<double>> weights = {};
  std::optional<std::vector<double>> store_weights = {};
  // The number of draws, by default that of the selected samples. If there are no weights, random
  // patches stay distinct, and this only replaces their number.
  std::optional<std::int64_t> samples = {};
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

  // The next three return loaders that share this one's open stores.
  //
  // One with these samples, in place of any earlier selection.
  Loader select(SampleSelection selection) const;
  // One that yields another share of each epoch.
  Loader for_rank(std::int64_t rank, std::int64_t world_size) const;
  // One that resumes on another world size. Its epochs have the samples that are left when each of
  // this loader's ranks has taken `batches_done` batches.
  Loader remainder(std::int64_t batches_done, std::int64_t rank, std::int64_t world_size) const;

  std::vector<Column> columns() const;
  // The number of selected samples, by default those of all stores. With patches, each position
  // counts.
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
  // With `supplied_memory`, batches are filled only in memory that is given to Epoch::supply().
  Epoch start(std::uint64_t epoch, std::int64_t first_batch = 0, const RunOptions& run = {},
              const std::vector<bool>& as_stored = {}, bool supplied_memory = false) const;
  // These samples as one batch.
  Batch read(std::vector<std::int64_t> indices, const RunOptions& run = {}) const;
  // All selected samples, unshuffled; with random patches, all that the epoch draws.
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
  // The bytes that supply() should get now for each field. Empty if the loader has enough to work
  // ahead as planned.
  std::vector<std::size_t> memory_wanted() const;
  // Lends that memory for one batch, such as page-locked memory: an address for each field, aligned
  // to 64 bytes. Batches use it in the order given. It must last until next() has returned that
  // batch, or until stop().
  void supply(const std::vector<void*>& values) const;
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
