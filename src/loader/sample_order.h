#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "loader/permutation.h"
#include "loader/store_catalog.h"

namespace headrace::loading {

// The contiguous part of an epoch's sequence of samples that one rank loads, and its division into
// batches. A *position* counts from the start of this part. All ranks have the same number of
// batches, so that distributed training stays in step.
struct RankShare {
  // The share of the options' rank.
  static RankShare of_rank(std::int64_t samples_per_epoch, const LoaderOptions& options);
  // A share that is the whole sequence.
  static RankShare whole(std::int64_t size, std::int64_t batch_size);

  // The position at which a batch starts, or `used` for the batch after the last. No batch is
  // empty: the last ones are shortened if need be.
  std::int64_t start_of(std::int64_t batch) const;

  std::int64_t first = 0;  // Where it starts in the epoch's sequence.
  std::int64_t size = 0;
  std::int64_t used = 0;  // Less than `size` if the last samples are dropped.
  std::int64_t batch_size = 1;
  std::int64_t batches = 0;
};

// Says which sample comes at each position of an epoch. The catalog must outlive it.
//
// Invariants:
// - The order is a function of the arrays' shapes and chunks, the options and the epoch's number.
//   It does not depend on memory, threads, timing or the machine.
// - That function is promised never to change, since users repeat experiments and resume from saved
//   positions. This covers RankShare, the chunk groups, the default window, the derivation of keys
//   and all of permutation.h.
// - A cursor that starts at any position yields the same samples as one that has advanced there.
//
// An exact shuffle permutes all samples. A windowed shuffle permutes the chunk groups, lists their
// samples in that order, cuts the rank's share into windows, and shuffles each window with a key
// derived from where it starts in the sequence.
class SampleOrder {
 public:
  enum class Kind { ascending, shuffled, windowed, listed };

  // Yields the samples from some position on. The order must outlive it.
  class Cursor {
   public:
    Cursor(const SampleOrder& order, std::int64_t position, Call& call);
    std::int64_t next();

   private:
    // Finds the group, and the place in it, that comes after `skipped` samples of the permuted
    // groups.
    void seek_group(std::int64_t skipped, Call& call);
    void fill_window();

    const SampleOrder* order_;
    std::int64_t position_;
    // The rest is for a windowed order.
    std::int64_t next_window_ = 0;
    std::int64_t window_start_ = 0;
    std::vector<std::int64_t> window_;
    std::int64_t group_position_ = 0;
    ChunkGroups::ChunkGroup group_;
    std::int64_t taken_from_group_ = 0;  // How many samples of group_ have been used.
  };

  SampleOrder(const StoreCatalog& catalog, Shuffle shuffle, std::uint64_t epoch,
              const RankShare& share);
  // An order that is an explicit list of samples.
  SampleOrder(const StoreCatalog& catalog, std::vector<std::int64_t> samples,
              std::int64_t batch_size);

  Kind kind() const { return kind_; }
  const RankShare& share() const { return share_; }
  // The number of samples in the longest window, or zero if there are no windows.
  std::int64_t window() const { return windows_ > 0 ? window_start(1) : 0; }

 private:
  // The position at which a window starts. The lengths of windows differ by at most one, so that
  // the last one mixes as well as the others.
  std::int64_t window_start(std::int64_t window) const;

  const StoreCatalog* catalog_;
  Kind kind_;
  RankShare share_;
  std::uint64_t key_ = 0;
  std::optional<Permutation> permutation_;  // Of the samples, or of the groups if windowed.
  std::int64_t windows_ = 0;
  std::vector<std::int64_t> listed_;
};

}  // namespace headrace::loading
