// The vectorised loops of a Converter. Each works on a run that is short enough to stay in the
// first-level cache for the next.
#pragma once

#include <cstddef>
#include <cstdint>

#include "headrace/data_type.h"

namespace headrace {

// Copies values of 1, 2, 4 or 8 bytes that lie `step` values apart.
void gather_run(std::byte* to, const std::byte* from, std::size_t count, std::size_t step,
                std::size_t size);

// to = from * scale, for a boolean, integer or floating `type`.
void widen_run(float* to, const std::byte* from, std::size_t count, const DataType& type,
               float scale);

// What is subtracted from the values of a run, and what they are then divided by. Either may be
// null.
template <typename Number>
struct Standardising {
  const Number* mean = nullptr;
  const Number* deviation = nullptr;
  bool each = false;  // There is a number for each value, not one for all.
};

// Stores floats of `size` bytes, 2 or 4. With `streams` they go past the cache, and other threads
// may see them only after end_streaming().
void narrow_run(std::byte* to, const float* from, std::size_t count, std::size_t size,
                const Standardising<float>& by, bool streams);
void end_streaming();

}  // namespace headrace
