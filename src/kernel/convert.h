// Converts the loader's stored samples into what a model takes: it transposes, casts and normalises
// them in one pass over memory.
#pragma once

#include <cstddef>
#include <vector>

#include "base/dims.h"
#include "headrace/data_type.h"
#include "kernel/convert_runs.h"

namespace headrace {

// A value becomes (value * scale - mean) / deviation. Each step is rounded to float32, or to
// float64 if that is the result's type. For an integer result, an integer that is out of range
// wraps around, and a float is truncated towards zero and clamped.
struct SampleConversion {
  Dims shape;
  Dims axes;  // The result's axis i is the source's axes[i].
  // Either both types are real numbers, or they are the same and there is no arithmetic.
  DataType from;
  DataType to;
  // Arithmetic needs a floating result. `mean` and `deviation` are each empty, or have one number,
  // or one for each channel.
  double scale = 1;
  std::vector<double> mean = {};
  std::vector<double> deviation = {};
  int channel_axis = 0;  // Of the result.
};

// Applies one SampleConversion to any number of samples. Thread-safe.
class Converter {
 public:
  explicit Converter(const SampleConversion& conversion);

  // Both samples are dense, in C order and the machine's byte order, and aligned for their type.
  // With `non_temporal`, stores may bypass the CPU cache, for a result that would be evicted before
  // it is used.
  void run(std::byte* to, const std::byte* from, bool non_temporal) const;
  // False if it only transposes.
  bool changes_values() const { return changes_values_; }

 private:
  // The mean and the deviation for the result's values, in their order.
  template <typename Number>
  struct Table {
    std::vector<Number> mean;
    std::vector<Number> deviation;
  };

  template <typename Number>
  Table<Number> tabulate(const SampleConversion& conversion) const;
  template <typename Number>
  Normalization<Number> look_up(const Table<Number>& table, std::size_t position) const;
  void rearrange(std::byte* to, const std::byte* from) const;
  // Converts the `count` values that come at `position` in the result.
  void convert(std::byte* to, const std::byte* from, std::size_t position, std::size_t count,
               bool non_temporal) const;

  DataType from_;
  DataType to_;
  double scale_;
  bool changes_values_;
  // The result's axes, merged where possible, and the source's stride along each, in values.
  Dims counts_;
  Dims steps_;
  std::size_t volume_;
  std::size_t channels_;
  // How many consecutive values of the result have the same channel.
  std::size_t channel_run_;
  // The channel changes too often to convert each separately, so the tables have an entry per
  // value.
  bool channels_interleaved_;
  Table<float> floats_;
  Table<double> doubles_;
};

}  // namespace headrace
