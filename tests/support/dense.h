#pragma once

#include <cstddef>
#include <vector>

#include "headrace/selection.h"
#include "headrace/view.h"

namespace headrace {

// The reference model of an array: all values in C order, handled one at a time and without the
// library's kernels.
struct Dense {
  // All `fill`, or all zero.
  static Dense filled(const Shape& shape, const DataType& type,
                      const std::vector<std::byte>& fill = {});

  // Bounds must be given, and lie within the shape.
  Dense select(const Selection& selection) const;
  void assign(const Selection& selection, const Dense& values);

  View view() const { return {bytes.data(), type, shape}; }
  friend bool operator==(const Dense&, const Dense&) = default;

  Shape shape;
  DataType type;
  std::vector<std::byte> bytes;
};

// The box of this shape at this offset.
Selection box_at(const Shape& offset, const Shape& shape);

}  // namespace headrace
