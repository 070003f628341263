// Turns stored samples into those that a model takes, in one pass over memory.
#pragma once

#include <cstddef>
#include <vector>

#include "base/dims.h"
#include "headrace/data_type.h"
#include "kernel/convert_runs.h"

namespace headrace {

// A value becomes (value * scale - mean) / deviation, each step rounded to float32, or to float64
// if that is the result's type. An integer result wraps another integer, and truncates a float
// towards zero and into its range.
struct SampleConversion {
  Dims shape;
  Dims axes;  // The result's axis i is the source's axes[i].
  // Either the two are the same and there is no arithmetic, or both are real numbers.
  DataType from;
  DataType to;
  // These need a floating result. The last two have no number, one, or one for each channel.
  double scale = 1;
  std::vector<double> mean = {};
  std::vector<double> deviation = {};
  int channel_axis = 0;  // Of the result.
};

class Converter {
 public:
  explicit Converter(const SampleConversion& conversion);

  // Both are dense, in C order and the machine's byte order, and aligned for their type. `streams`
  // is for a result that would leave the cache before it is used.
  void run(std::byte* to, const std::byte* from, bool streams) const;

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
  Standardising<Number> look_up(const Table<Number>& table, std::size_t position) const;
  void rearrange(std::byte* to, const std::byte* from) const;
  // Converts the `count` values that come at `position` in the result.
  void convert(std::byte* to, const std::byte* from, std::size_t position, std::size_t count,
               bool streams) const;

  DataType from_;
  DataType to_;
  double scale_;
  bool changes_values_;
  // The result's axes, merged where that can be, and the source's step along each in values.
  Dims counts_;
  Dims steps_;
  std::size_t volume_;
  std::size_t channels_;
  std::size_t channel_run_;  // How many values in a row have the same channel.
  bool alternates_;          // Those are too few for a run of their own.
  Table<float> floats_;
  Table<double> doubles_;
};

}  // namespace headrace
