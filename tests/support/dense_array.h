#pragma once

#include <cstddef>
#include <vector>

#include "headrace/selection.h"
#include "headrace/view.h"

namespace headrace {

// The reference model of an array: all values in C order, handled one at a time and without the
// library's kernels.
struct DenseArray {
  // All `fill`, or all zero.
  static DenseArray filled(const Shape& shape, const DataType& type,
                           const std::vector<std::byte>& fill = {});

  // Bounds must be given, and lie within the shape.
  DenseArray select(const Selection& selection) const;
  void assign(const Selection& selection, const DenseArray& values);

  View view() const { return {bytes.data(), type, shape}; }
  friend bool operator==(const DenseArray&, const DenseArray&) = default;

  Shape shape;
  DataType type;
  std::vector<std::byte> bytes;
};

// The box of this shape at this offset.
Selection box_at(const Shape& offset, const Shape& shape);

}  // namespace headrace
