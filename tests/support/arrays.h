// Test arrays in a given store, and random types, shapes, layouts and selections.
#pragma once

#include <memory>

#include "headrace/headrace.h"
#include "support/dense.h"
#include "support/simulated_store.h"

namespace headrace {

inline const DataType kUint16 = {DataType::Kind::unsigned_integer, 2};

Array open_in(const std::shared_ptr<Store>& store);
Array create_in(const std::shared_ptr<Store>& store, const ArraySpec& spec);
// Creates an array and writes `values` to it.
Array store_in(const std::shared_ptr<Store>& store, const Dense& values, const Layout& layout);
Stats copy_to(Store& store, const CopySource& source, const CopyOptions& options = {},
              const RunOptions& run = {});
Plan plan_to(Store& store, const CopySource& source, const CopyOptions& options = {},
             const RunOptions& run = {});

Dense read_all(const Array& array, const Selection& selection = {});

// Pseudo-random values that compress, and of which no chunk is all zeros.
Dense noise(const Shape& shape, const DataType& type = kUint16, std::uint64_t seed = 1);

DataType random_type(Dice& dice);
// A shape with about `values` values.
Shape random_shape(Dice& dice, int rank, std::int64_t values);
// Any format, chunks, shards, order, byte order and codecs.
Layout random_layout(Dice& dice, const Shape& shape);
// A selection that is not empty. With `drops`, it may have single indexes.
Selection random_selection(Dice& dice, const Shape& shape, bool drops);
// Writes noise to a few random parts of `array`, or to all of it, and returns what it then holds.
Dense scribble(Dice& dice, const Array& array);

}  // namespace headrace
