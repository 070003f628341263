// The inner loops of halve().
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "base/bytes.h"
#include "headrace/data_type.h"
#include "kernel/halve.h"
#include "kernel/rows.h"

namespace headrace {

// Rows of results that are all made from the same number of source values: one, two, four or eight.
// A *tap* is one of the source rows that go into a row of results.
struct HalvingBatch {
  int values() const { return paired ? 2 * tap_count : tap_count; }

  Rows rows;  // Its length counts results.
  // The offsets, in bytes, of the source rows that make the first row of results.
  std::array<std::int64_t, 8> taps = {};
  int tap_count = 1;
  bool paired = false;  // Whether two neighbours in each of those go into one result.
};

// Reduces any batch, one result at a time. Values must not be split into byte planes. `markers` is
// Halving::missing.
void halve_scalar(std::byte* to, const std::byte* from, const HalvingBatch& batch,
                  Halving::Rule rule, Bytes markers, const DataType& type);

// Computes means with vectors. Both sides have `planes` planes: one for whole values, or one for
// each byte. Returns false if it leaves the batch to halve_scalar(): for an unsupported type, short
// rows, integers with markers, or a mean that equals a marker.
bool average_vectors(std::byte* const* to, const std::byte* const* from, std::size_t planes,
                     const HalvingBatch& batch, Bytes markers, const DataType& type);

}  // namespace headrace
