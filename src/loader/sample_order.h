#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "loader/permutation.h"
#include "loader/store_catalog.h"

namespace headrace::loading {

// A stretch of an epoch's sequence, cut into batches. A *position* counts from its start.
struct RankShare {
  // The part of `samples_per_epoch` samples that the options' rank gets.
  static RankShare of_rank(std::int64_t samples_per_epoch, const LoaderOptions& options);
  static RankShare whole(std::int64_t size, std::int64_t batch_size);

  // The position at which a batch starts, or `used` after the last.
  std::int64_t start_of(std::int64_t batch) const;

  std::int64_t first = 0;
  std::int64_t size = 0;
  std::int64_t used = 0;  // Less than `size` if the last samples are dropped.
  std::int64_t batch_size = 1;
  std::int64_t batches = 0;
};

// Which sample comes at each position. It borrows the catalog.
class SampleOrder {
 public:
  enum class Kind { ascending, shuffled, windowed, listed };

  // Yields the samples from some position on. It borrows the order.
  class Cursor {
   public:
    Cursor(const SampleOrder& order, std::int64_t position, Call& call);
    std::int64_t next();

   private:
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
    std::int64_t taken_from_group_ = 0;  // Of that chunk group.
  };

  SampleOrder(const StoreCatalog& catalog, Shuffle shuffle, std::uint64_t epoch,
              const RankShare& share);
  SampleOrder(const StoreCatalog& catalog, std::vector<std::int64_t> samples,
              std::int64_t batch_size);

  Kind kind() const { return kind_; }
  const RankShare& share() const { return share_; }
  // The most samples in a window.
  std::int64_t window() const { return windows_ > 0 ? window_start(1) : 0; }

 private:
  // Windows are equally long, as far as can be, so that the last mixes as well as the others.
  std::int64_t window_start(std::int64_t window) const;

  const StoreCatalog* catalog_;
  Kind kind_;
  RankShare share_;
  std::uint64_t key_ = 0;
  std::optional<Permutation> permutation_;  // Of samples, or of chunk groups.
  std::int64_t windows_ = 0;
  std::vector<std::int64_t> listed_;
};

}  // namespace headrace::loading
