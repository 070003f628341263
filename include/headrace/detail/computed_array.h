// Arrays whose values a function gives, such as the objects of other Python packages.
#pragma once

#include <functional>
#include <string>

#include "headrace/array.h"

namespace headrace {

struct ComputedArraySpec {
  using Deliver = std::function<void(const View& values)>;

  std::string name;  // For messages.
  Shape shape;
  DataType type;
  // Passes the values from `start` to just before `stop` to `deliver`, which copies them. It is
  // called on any thread, also concurrently, and reports a failure by throwing an Error.
  std::function<void(const Shape& start, const Shape& stop, const Deliver& deliver)> read;
  Shape chunks = {};           // If not empty, the boxes that are cheapest to read whole.
  bool fortran_order = false;  // Whether the first axis is stored fastest, and not the last.
  DimensionNames dims = {};
  std::string attributes = "{}";
};

// Returns a read-only array that is read a tile at a time. Nothing shows whether its values have
// changed, so a copy from it starts again and does not resume.
Array computed_array(ComputedArraySpec spec);

}  // namespace headrace
