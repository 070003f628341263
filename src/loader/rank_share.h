// How an epoch is divided among ranks and batches.
//
// An epoch is a *sequence* of samples, and each rank takes a contiguous part of it. A *position*
// counts from the start of a rank's share. When a run resumes on another world size, the rests of
// all shares are joined, and divided in the same way.
#pragma once

#include <cstdint>
#include <vector>

#include "headrace/loader.h"

namespace headrace::loading {

// Consecutive positions of a share in the epoch's first division. A windowed shuffle mixes within
// those shares, so they are needed to find a sample after any later division.
struct ShareSegment {
  std::int64_t size() const { return end - begin; }

  std::int64_t share_first = 0;  // Where that share starts in the sequence.
  std::int64_t share_size = 0;
  std::int64_t begin = 0;
  std::int64_t end = 0;
};

// What one rank loads, and its division into batches. All ranks have the same number of batches, so
// that distributed training stays in step.
struct RankShare {
  // A share that is the whole sequence.
  static RankShare whole(std::int64_t size, std::int64_t batch_size);

  // The position at which a batch starts, or `used` for the batch after the last. No batch is
  // empty: the last ones are shortened if need be.
  std::int64_t start_of(std::int64_t batch) const;

  std::vector<ShareSegment> segments;  // Its positions, in order, including any that are dropped.
  std::int64_t used = 0;               // The positions that are in batches.
  std::int64_t batch_size = 1;
  std::int64_t batches = 0;
};

// The shares of all ranks.
class EpochDivision {
 public:
  EpochDivision(std::int64_t samples, std::int64_t world_size, const LoaderOptions& options);

  std::int64_t world_size() const { return world_size_; }
  RankShare share_of(std::int64_t rank) const;
  // Divides what is left, when each rank has taken this many batches, among other ranks.
  EpochDivision after(std::int64_t batches, std::int64_t world_size) const;

 private:
  // Where a rank's own samples start among those that are divided.
  std::int64_t first_of(std::int64_t rank) const;

  std::int64_t samples_;
  std::int64_t world_size_;
  std::int64_t batch_size_;
  bool drop_last_;
  bool windowed_;
  std::vector<ShareSegment> rest_;  // What is divided, or empty if that is the whole sequence.
};

}  // namespace headrace::loading
