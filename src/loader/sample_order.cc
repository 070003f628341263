#include "loader/sample_order.h"

namespace headrace::loading {

EpochShare EpochShare::of_rank(std::int64_t drawn, const LoaderOptions& options) {
  const std::int64_t least = drawn / options.world_size;
  const std::int64_t extra = drawn % options.world_size;
  EpochShare share = {.first = options.rank * least + std::min(options.rank, extra),
                      .size = least + (options.rank < extra ? 1 : 0),
                      .batch_size = options.batch_size};
  if (options.drop_last) {
    share.batches = least / options.batch_size;
    share.used = share.batches * options.batch_size;
    return share;
  }
  share.batches = ceil_div(ceil_div(drawn, options.world_size), options.batch_size);
  // Only a rank with too few samples for one in each batch repeats another rank's.
  share.used = share.size = std::max(share.size, share.batches);
  return share;
}

EpochShare EpochShare::whole(std::int64_t size, std::int64_t batch_size) {
  return {0, size, size, batch_size, ceil_div(size, batch_size)};
}

std::int64_t EpochShare::start_of(std::int64_t batch) const {
  return batch == batches ? used : std::min(batch * batch_size, used - (batches - batch));
}

SampleOrder::SampleOrder(const StoreCatalog& catalog, Shuffle shuffle, std::uint64_t epoch,
                         const EpochShare& share)
    : catalog_(&catalog),
      kind_(Kind::ascending),
      share_(share),
      key_(derive_key(catalog.options().seed, epoch)) {
  if (shuffle == Shuffle::exact) {
    kind_ = Kind::scattered;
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
      share_(EpochShare::whole(std::ssize(samples), batch_size)),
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
  seek_chunk_group((order.share_.first + window_start_) % order.catalog_->drawn(), call);
}

void SampleOrder::Cursor::seek_chunk_group(std::int64_t skipped, Call& call) {
  const ChunkGroups& chunk_groups = order_->catalog_->chunk_groups();
  const std::int64_t samples = order_->catalog_->samples().size();
  if (samples % chunk_groups.largest() == 0 &&
      samples / chunk_groups.largest() == chunk_groups.count()) {
    chunk_group_position_ = skipped / chunk_groups.largest();
    skipped %= chunk_groups.largest();
  }
  for (;; ++chunk_group_position_) {
    if (chunk_group_position_ % 4096 == 0) call.check();
    chunk_group_ = chunk_groups.at((*order_->permutation_)[chunk_group_position_]);
    if (skipped < chunk_group_.size()) break;
    skipped -= chunk_group_.size();
  }
  taken_ = skipped;
}

void SampleOrder::Cursor::fill_window() {
  const ChunkGroups& chunk_groups = order_->catalog_->chunk_groups();
  window_start_ = order_->window_start(next_window_++);
  window_.resize(static_cast<std::size_t>(order_->window_start(next_window_) - window_start_));
  for (std::int64_t& sample : window_) {
    if (taken_ == chunk_group_.size()) {
      chunk_group_position_ = (chunk_group_position_ + 1) % chunk_groups.count();
      chunk_group_ = chunk_groups.at((*order_->permutation_)[chunk_group_position_]);
      taken_ = 0;
    }
    sample = chunk_group_.sample(taken_++);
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
  const std::int64_t at = (order_->share_.first + position) % order_->catalog_->drawn();
  return order_->permutation_ ? (*order_->permutation_)[at] : at;
}

}  // namespace headrace::loading
