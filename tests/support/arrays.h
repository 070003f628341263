// Test arrays in a given store, and random types, shapes, layouts and selections.
#pragma once

#include <memory>

#include "headrace/headrace.h"
#include "support/dense_array.h"
#include "support/simulated_store.h"

namespace headrace {

inline const DataType kUint16 = {DataType::Kind::unsigned_integer, 2};

Array open_in(const std::shared_ptr<Store>& store);
Array create_in(const std::shared_ptr<Store>& store, const ArraySpec& spec);
// Creates an array and writes `values` to it.
Array store_in(const std::shared_ptr<Store>& store, const DenseArray& values, const Layout& layout);
Stats copy_to(Store& store, const CopySource& source, const CopyOptions& options = {},
              const RunOptions& run = {});
Plan plan_to(Store& store, const CopySource& source, const CopyOptions& options = {},
             const RunOptions& run = {});

DenseArray read_all(const Array& array, const Selection& selection = {});

// Pseudo-random values that compress, and of which no chunk is all zeros.
DenseArray noise(const Shape& shape, const DataType& type = kUint16, std::uint64_t seed = 1);

DataType random_type(Rng& rng);
// A shape with about `values` values.
Shape random_shape(Rng& rng, int rank, std::int64_t values);
// Any format, chunks, shards, order, byte order and codecs.
Layout random_layout(Rng& rng, const Shape& shape);
// A selection that is not empty. With `drops`, it may have single indexes.
Selection random_selection(Rng& rng, const Shape& shape, bool drops);
// Writes noise to a few random parts of `array`, or to all of it, and returns what it then holds.
DenseArray write_random_parts(Rng& rng, const Array& array);

}  // namespace headrace
