// How samples are numbered and grouped. A store's samples lie on the *sample grid*, whose axes are
// the arrays' leading axes, followed by one axis for each axis along which patches are cut.
#pragma once

#include <cstdint>
#include <vector>

#include "base/dims.h"
#include "base/function_ref.h"

namespace headrace::loading {

// Maps a sample's number to its store and its position on the grid. Samples are numbered store by
// store, and in C order within a store.
class SampleIndex {
 public:
  explicit SampleIndex(int rank) : rank_(rank) {}

  // Adds the next store, which has this many samples along each axis of the grid.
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
  std::vector<std::int64_t> firsts_ = {0};  // Each store's first sample, and then the total.
  std::vector<std::int64_t> counts_;        // `rank_` for each store.
};

// Divides the sample grid into *chunk groups*: boxes of samples that start in the same chunks, and
// are therefore best read together. Groups are numbered in the same way as samples.
class ChunkGroups {
 public:
  // The samples of one group.
  struct ChunkGroup {
    std::int64_t size() const { return extents.product(); }
    std::int64_t sample(std::int64_t ordinal) const {
      return first + dot(unravel(ordinal, extents), strides);
    }
    // How many of its samples have a number below this one.
    std::int64_t count_before(std::int64_t number) const;

    std::int64_t first = 0;  // The number of its first sample.
    Dims extents;
    Dims strides;  // In sample numbers.
  };

  // `extents` returns the shape of a store's groups on the grid. `samples` must outlive this
  // object.
  ChunkGroups(const SampleIndex& samples, FunctionRef<Dims(std::size_t store)> extents);

  std::int64_t count() const { return group_index_.size(); }
  ChunkGroup at(std::int64_t number) const;
  // The first sample of the group that contains `sample`.
  std::int64_t first_sample_of(std::int64_t sample) const;
  Dims extents(std::size_t store) const { return group_shapes_.counts(store); }

  // The largest number of samples in a group.
  std::int64_t max_size() const { return max_size_; }
  // The largest range of sample numbers that a group covers, from its first to its last.
  std::int64_t max_span() const { return max_span_; }

 private:
  const SampleIndex& samples_;
  SampleIndex group_index_;
  SampleIndex group_shapes_;  // Used only to store one shape for each store.
  std::int64_t max_size_ = 1;
  std::int64_t max_span_ = 1;
};

}  // namespace headrace::loading
