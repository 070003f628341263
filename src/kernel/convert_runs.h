// The vectorised loops of a Converter. Each works on a run of values that is short enough to stay
// in the L1 cache for the next loop.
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
struct Normalization {
  const Number* mean = nullptr;
  const Number* deviation = nullptr;
  bool each = false;  // There is a number for each value, not one for all.
};

// Normalises the values and stores them as float32, float16 or bfloat16. With `non_temporal` the
// stores bypass the cache, and other threads may not see them before finish_non_temporal_stores().
void narrow_run(std::byte* to, const float* from, std::size_t count, const DataType& type,
                const Normalization<float>& by, bool non_temporal);
void finish_non_temporal_stores();

}  // namespace headrace
