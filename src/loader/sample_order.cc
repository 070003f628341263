#include "loader/sample_order.h"

namespace headrace::loading {
namespace {

// A search through many groups checks for an interrupt this often.
constexpr std::int64_t kGroupsBetweenChecks = 4096;

}  // namespace

RankShare RankShare::of_rank(std::int64_t samples_per_epoch, const LoaderOptions& options) {
  const std::int64_t min_share = samples_per_epoch / options.world_size;
  const std::int64_t extra = samples_per_epoch % options.world_size;
  RankShare share = {.first = options.rank * min_share + std::min(options.rank, extra),
                     .size = min_share + (options.rank < extra ? 1 : 0),
                     .batch_size = options.batch_size};
  if (options.drop_last) {
    share.batches = min_share / options.batch_size;
    share.used = share.batches * options.batch_size;
    return share;
  }
  share.batches = ceil_div(ceil_div(samples_per_epoch, options.world_size), options.batch_size);
  // A rank repeats another rank's samples only if it has too few to put one in each batch.
  share.used = share.size = std::max(share.size, share.batches);
  return share;
}

RankShare RankShare::whole(std::int64_t size, std::int64_t batch_size) {
  return {.first = 0,
          .size = size,
          .used = size,
          .batch_size = batch_size,
          .batches = ceil_div(size, batch_size)};
}

std::int64_t RankShare::start_of(std::int64_t batch) const {
  return batch == batches ? used : std::min(batch * batch_size, used - (batches - batch));
}

SampleOrder::SampleOrder(const StoreCatalog& catalog, Shuffle shuffle, std::uint64_t epoch,
                         const RankShare& share)
    : catalog_(&catalog),
      kind_(Kind::ascending),
      share_(share),
      key_(derive_key(catalog.options().seed, epoch)) {
  if (shuffle == Shuffle::exact) {
    kind_ = Kind::shuffled;
    permutation_.emplace(catalog.samples().size(), key_);
  } else if (shuffle == Shuffle::window) {
    kind_ = Kind::windowed;
    permutation_.emplace(catalog.chunk_groups().count(), key_);
    windows_ = ceil_div(share.size, catalog.window());
  }
}

SampleOrder::SampleOrder(const StoreCatalog& catalog, std::vector<std::int64_t> samples,
                         std::int64_t batch_size)
    : catalog_(&catalog),
      kind_(Kind::listed),
      share_(RankShare::whole(std::ssize(samples), batch_size)),
      listed_(std::move(samples)) {}

std::int64_t SampleOrder::window_start(std::int64_t window) const {
  return window * (share_.size / windows_) + std::min(window, share_.size % windows_);
}

SampleOrder::Cursor::Cursor(const SampleOrder& order, std::int64_t position, Call& call)
    : order_(&order), position_(position) {
  if (order.kind_ != Kind::windowed || position == order.share_.used) return;
  next_window_ = position / order.window();
  while (order.window_start(next_window_ + 1) <= position) ++next_window_;
  window_start_ = order.window_start(next_window_);
  seek_group((order.share_.first + window_start_) % order.catalog_->samples_per_epoch(), call);
}

void SampleOrder::Cursor::seek_group(std::int64_t skipped, Call& call) {
  const ChunkGroups& groups = order_->catalog_->chunk_groups();
  const std::int64_t samples = order_->catalog_->samples().size();
  // If all groups have the same size, the right one can be computed instead of searched for.
  if (samples % groups.max_size() == 0 && samples / groups.max_size() == groups.count()) {
    group_position_ = skipped / groups.max_size();
    skipped %= groups.max_size();
  }
  for (;; ++group_position_) {
    if (group_position_ % kGroupsBetweenChecks == 0) call.check();
    group_ = groups.at((*order_->permutation_)[group_position_]);
    if (skipped < group_.size()) break;
    skipped -= group_.size();
  }
  taken_from_group_ = skipped;
}

void SampleOrder::Cursor::fill_window() {
  const ChunkGroups& groups = order_->catalog_->chunk_groups();
  window_start_ = order_->window_start(next_window_++);
  window_.resize(static_cast<std::size_t>(order_->window_start(next_window_) - window_start_));
  for (std::int64_t& sample : window_) {
    if (taken_from_group_ == group_.size()) {
      group_position_ = (group_position_ + 1) % groups.count();
      group_ = groups.at((*order_->permutation_)[group_position_]);
      taken_from_group_ = 0;
    }
    sample = group_.sample(taken_from_group_++);
  }
  shuffle_numbers(window_, derive_key(order_->key_, order_->share_.first + window_start_));
}

std::int64_t SampleOrder::Cursor::next() {
  const std::int64_t position = position_++;
  if (order_->kind_ == Kind::listed) return order_->listed_[position];
  if (order_->kind_ == Kind::windowed) {
    if (position - window_start_ >= std::ssize(window_)) fill_window();
    return window_[position - window_start_];
  }
  const std::int64_t at = (order_->share_.first + position) % order_->catalog_->samples_per_epoch();
  return order_->permutation_ ? (*order_->permutation_)[at] : at;
}

}  // namespace headrace::loading
