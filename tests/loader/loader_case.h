// What the loader's tests share.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>

#include "headrace/loader.h"
#include "support/arrays.h"

namespace headrace {

// Stores that each hold the same array.
struct LoaderCase {
  LoaderCase(const Shape& shape, const Layout& layout, bool remote, std::size_t copies = 3)
      : store(std::make_shared<SimulatedStore>(remote, faults)),
        values(noise(shape)),
        inputs(copies, std::vector{store_in(store, values, layout)}) {}

  // Compares a batch with the model, and adds its indices to `seen`.
  void check(const Loader& loader, const Loader::Batch& batch, Shape& seen) const {
    const Shape sample = loader.columns()[0].shape;
    const auto* found = static_cast<const std::byte*>(batch.values[0].get());
    for (Shape corner : loader.locate(batch.indices)) {
      corner.erase(corner.begin());
      corner.resize(values.shape.size());
      Shape extents = sample;
      extents.insert(extents.begin(), corner.size() - sample.size(), 1);
      const DenseArray expected = values.select(box_at(corner, extents));
      ASSERT_TRUE(std::equal(expected.bytes.begin(), expected.bytes.end(), found));
      found += expected.bytes.size();
    }
    seen.insert(seen.end(), batch.indices.begin(), batch.indices.end());
  }

  Shape drain(const Loader& loader, const Loader::Epoch& epoch) const {
    Shape seen;
    while (const auto batch = epoch.next()) check(loader, *batch, seen);
    return seen;
  }

  std::shared_ptr<FaultInjector> faults = std::make_shared<FaultInjector>();
  std::shared_ptr<SimulatedStore> store;
  DenseArray values;
  std::vector<Loader::Input> inputs;
};

inline RunOptions on_threads(int threads) { return {{.memory = 64 * kMiB, .threads = threads}}; }

inline bool has_each_once(Shape seen, std::int64_t count) {
  Shape all(count);
  std::iota(all.begin(), all.end(), 0);
  std::ranges::sort(seen);
  return seen == all;
}

}  // namespace headrace
