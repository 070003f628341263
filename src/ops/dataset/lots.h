// How a blueprint's work is cut up.
#pragma once

#include <cstdint>
#include <vector>

#include "base/box.h"
#include "headrace/detail/parts.h"
#include "ops/design/blueprint.h"

namespace headrace {

// A box of whole objects of one array, with what they make of its next level, if it has one.
struct Lot {
  std::size_t array = 0;  // In the blueprint.
  Box box;                // Counted from the first value that is copied.
  // Lots of one round need all earlier rounds to be committed. From round one on, the array is read
  // back from the destination, and only its next level is written.
  int round = 0;
};

struct Share {
  std::vector<Lot> lots;
  std::vector<std::size_t> files;
};

// What is read from the source, in one of `part.count` shares of nearly equal size. It depends on
// nothing but the arguments. `at` is the offset in an existing array.
Share share_of(const Blueprint& blueprint, Part part, const std::optional<Shape>& at);
// Enough to keep a cluster busy and to lose little with a worker, and no more than there is work
// for.
Parts suitable_parts(const Blueprint& blueprint, const std::optional<Shape>& at);
// The lots that read back the levels of pyramids, from this one on, and make the next.
std::vector<Lot> later_levels(const Blueprint& blueprint, int first = 1);

// What makes the level after this array. Null if there is none.
const Halving* next_halving(const Blueprint& blueprint, std::size_t array);
// The shape of what is copied to it.
Shape copied_shape(const NewArray& array);

}  // namespace headrace
