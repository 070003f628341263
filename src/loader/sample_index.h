// A store's samples lie on a grid: its leading axes, and then the positions of its patches.
#pragma once

#include <cstdint>
#include <vector>

#include "base/dims.h"
#include "base/function_ref.h"

namespace headrace::loading {

// Numbers the samples store by store, and then in C order.
class SampleIndex {
 public:
  explicit SampleIndex(int rank) : rank_(rank) {}

  // The next store, with this many samples along each axis of its grid.
  void add(const Dims& counts);

  int rank() const { return rank_; }
  std::int64_t size() const { return firsts_.back(); }
  std::size_t stores() const { return firsts_.size() - 1; }
  std::int64_t first(std::size_t store) const { return firsts_[store]; }
  Dims counts(std::size_t store) const;
  std::size_t store_of(std::int64_t sample) const;
  Dims position(std::size_t store, std::int64_t sample) const {
    return unravel(sample - first(store), counts(store));
  }

 private:
  int rank_;
  std::vector<std::int64_t> firsts_ = {0};
  std::vector<std::int64_t> counts_;  // `rank_` for each store.
};

// A chunk group is a box of samples that start in the same chunks, and are therefore read together.
// Chunk groups are numbered as samples are.
class ChunkGroups {
 public:
  struct ChunkGroup {
    std::int64_t size() const { return extents.product(); }
    std::int64_t sample(std::int64_t ordinal) const {
      return first + dot(unravel(ordinal, extents), strides);
    }

    std::int64_t first = 0;
    Dims extents;
    Dims strides;
  };

  // `extents` gives those of a store's chunk groups. It borrows `samples`.
  ChunkGroups(const SampleIndex& samples, FunctionRef<Dims(std::size_t store)> extents);

  std::int64_t count() const { return group_index_.size(); }
  ChunkGroup at(std::int64_t number) const;
  // The first sample of this one's chunk group.
  std::int64_t first_sample_of(std::int64_t sample) const;
  Dims extents(std::size_t store) const { return group_shapes_.counts(store); }

  // The most samples in a chunk group, and the most from its first to its last.
  std::int64_t max_size() const { return max_size_; }
  std::int64_t max_span() const { return max_span_; }

 private:
  const SampleIndex& samples_;
  SampleIndex group_index_;
  SampleIndex group_shapes_;
  std::int64_t max_size_ = 1;
  std::int64_t max_span_ = 1;
};

}  // namespace headrace::loading
