#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "loader/permutation.h"
#include "loader/rank_share.h"
#include "loader/selected_samples.h"

namespace headrace::loading {

// Says which sample comes at each position of a rank's share. The catalog must outlive it.
//
// Invariants:
// - The order is a function of the arrays' shapes and chunks, the options, the selection and the
//   epoch's number. It does not depend on memory, threads, timing or the machine.
// - That function is promised never to change, since users repeat experiments and resume from saved
//   positions. This covers rank_share.h, the draws, the chunk groups, the default window, the
//   derivation of keys and all of permutation.h.
// - A cursor that starts at any position yields the same samples as one that has advanced there.
//
// The epoch's sequence is the selected samples, a permutation of them, or draws from them. A
// windowed shuffle arranges the sequence by chunk groups in random order, cuts each share into
// windows, and shuffles each window with a key derived from where it starts in the sequence.
class SampleOrder {
 public:
  // What is known about where the samples of a chunk group come.
  enum class Kind {
    ascending,
    shuffled,  // A uniform permutation of all samples.
    windowed,
    other,
  };

  // Yields the samples from some position on. The order must outlive it.
  class Cursor {
   public:
    Cursor(const SampleOrder& order, std::int64_t position, Call& call);
    std::int64_t next();

   private:
    const ShareSegment& segment() const { return order_->share_.segments[segment_]; }
    // Goes to this position of the segment's share. `poll` runs now and then.
    void seek(std::int64_t position, FunctionRef<void()> poll);
    // Finds the group, and the place in it, that comes after `skipped` samples of the sequence.
    void seek_group(std::int64_t skipped, FunctionRef<void()> poll);
    void enter_group();
    void fill_window();
    // The position at which a window starts. The lengths of windows differ by at most one, so that
    // the last one mixes as well as the others.
    std::int64_t window_start(std::int64_t window) const;

    const SampleOrder* order_;
    std::size_t segment_ = 0;
    std::int64_t position_ = 0;  // In the segment's share.
    // The rest is for a windowed order.
    std::int64_t next_window_ = 0;
    std::int64_t window_start_ = 0;
    std::vector<std::int64_t> window_;
    std::int64_t group_position_ = 0;
    ChunkGroups::ChunkGroup group_;
    // The selected samples of group_ that have not been used are [next_in_group_, group_end_).
    std::int64_t next_in_group_ = 0;
    std::int64_t group_end_ = 0;
  };

  SampleOrder(const StoreCatalog& catalog, std::shared_ptr<const SelectedSamples> selected,
              Shuffle shuffle, std::uint64_t epoch, RankShare share, Call& call);
  // The selected samples as they are, without draws.
  SampleOrder(const StoreCatalog& catalog, std::shared_ptr<const SelectedSamples> selected,
              std::int64_t batch_size);

  Kind kind() const { return kind_; }
  const RankShare& share() const { return share_; }
  // The number of samples in the longest window, or zero if there are no windows.
  std::int64_t window() const;
  // The bytes that it holds, with its selection.
  std::uint64_t memory() const;

 private:
  // The sample at this place of the sequence, unless that is made of whole chunk groups.
  std::int64_t sequence_at(std::int64_t place) const;
  void sort_by_group(Call& call);
  std::int64_t windows_in(const ShareSegment& segment) const;

  const StoreCatalog* catalog_;
  std::shared_ptr<const SelectedSamples> selected_;
  Kind kind_ = Kind::other;
  RankShare share_;
  std::int64_t length_;  // Of the sequence.
  bool draws_ = false;
  std::uint64_t key_ = 0;
  // Of the selected samples or, for a windowed range, of the chunk groups.
  std::optional<Permutation> permutation_;
  std::vector<std::int64_t> sorted_;  // The whole sequence, for a windowed list or draws.
};

}  // namespace headrace::loading
