#include "loader/rank_share.h"

#include <algorithm>

#include "base/bytes.h"

namespace headrace::loading {
namespace {

// Appends `count` positions of `from`, after skipping `skipped`. The first follows the last.
void append_slice(const std::vector<ShareSegment>& from, std::int64_t skipped, std::int64_t count,
                  std::vector<ShareSegment>& to) {
  for (std::size_t i = 0; count > 0; i = (i + 1) % from.size()) {
    ShareSegment part = from[i];
    const std::int64_t skip = std::min(skipped, part.size());
    skipped -= skip;
    part.begin += skip;
    part.end = part.begin + std::min(part.size(), count);
    count -= part.size();
    if (part.size() > 0) to.push_back(part);
  }
}

}  // namespace

RankShare RankShare::whole(std::int64_t size, std::int64_t batch_size) {
  return {.segments = {{.share_size = size, .end = size}},
          .used = size,
          .batch_size = batch_size,
          .batches = ceil_div(size, batch_size)};
}

std::int64_t RankShare::start_of(std::int64_t batch) const {
  return batch == batches ? used : std::min(batch * batch_size, used - (batches - batch));
}

EpochDivision::EpochDivision(std::int64_t samples, std::int64_t world_size,
                             const LoaderOptions& options)
    : samples_(samples),
      world_size_(world_size),
      batch_size_(options.batch_size),
      drop_last_(options.drop_last),
      windowed_(options.shuffle == Shuffle::window) {}

std::int64_t EpochDivision::first_of(std::int64_t rank) const {
  return rank * (samples_ / world_size_) + std::min(rank, samples_ % world_size_);
}

RankShare EpochDivision::share_of(std::int64_t rank) const {
  const std::int64_t first = first_of(rank);
  std::int64_t size = first_of(rank + 1) - first;
  RankShare share = {.batch_size = batch_size_};
  if (drop_last_) {
    share.batches = samples_ / world_size_ / batch_size_;
    share.used = share.batches * batch_size_;
  } else {
    share.batches = ceil_div(ceil_div(samples_, world_size_), batch_size_);
    // A rank repeats another rank's samples only if it has too few to put one in each batch.
    share.used = size = std::max(size, share.batches);
  }
  if (rest_.empty()) {
    share.segments = {{.share_first = first, .share_size = size, .end = size}};
  } else {
    append_slice(rest_, first, size, share.segments);
  }
  return share;
}

EpochDivision EpochDivision::after(std::int64_t batches, std::int64_t world_size) const {
  EpochDivision later = *this;
  later.world_size_ = world_size;
  later.samples_ = 0;
  later.rest_.clear();
  for (std::int64_t rank = 0; rank < std::min(world_size_, samples_); ++rank) {
    const RankShare share = share_of(rank);
    if (batches == share.batches) break;
    // A repeated sample comes last and is left out, unless a window has mixed it with the others.
    const std::int64_t end = windowed_ && rest_.empty() ? share.segments.front().end
                                                        : first_of(rank + 1) - first_of(rank);
    const std::int64_t done = std::min(share.start_of(batches), end);
    append_slice(share.segments, done, end - done, later.rest_);
    later.samples_ += end - done;
  }
  return later;
}

}  // namespace headrace::loading
