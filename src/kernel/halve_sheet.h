// The inner loops of halve().
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "headrace/data_type.h"
#include "kernel/halve.h"
#include "kernel/rows.h"

namespace headrace {

// Rows of results that are all made from as many values: one, two, four or eight.
struct HalvingSheet {
  int values() const { return paired ? 2 * tap_count : tap_count; }

  Rows rows;  // Its length counts results.
  // The offsets, in bytes, of the source rows that make the first row of results.
  std::array<std::int64_t, 8> taps = {};
  int tap_count = 1;
  bool paired = false;  // Whether two neighbours in each of those go into one result.
};

// Any sheet of whole values, one result at a time.
void halve_each(std::byte* to, const std::byte* from, const HalvingSheet& sheet, Halving::Rule rule,
                const DataType& type);

// Means, with both sides in this many planes: one for whole values, or one for each byte. False,
// with nothing done, if vectors do not suit the type or such short rows.
bool average_vectors(std::byte* const* to, const std::byte* const* from, std::size_t planes,
                     const HalvingSheet& sheet, const DataType& type);

}  // namespace headrace
