#include "loader/sample_order.h"

namespace headrace::loading {

Share Share::of_rank(std::int64_t drawn, const LoaderOptions& options) {
  const std::int64_t least = drawn / options.world_size;
  const std::int64_t extra = drawn % options.world_size;
  Share share = {.first = options.rank * least + std::min(options.rank, extra),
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

Share Share::whole(std::int64_t size, std::int64_t batch_size) {
  return {0, size, size, batch_size, ceil_div(size, batch_size)};
}

std::int64_t Share::start_of(std::int64_t batch) const {
  return batch == batches ? used : std::min(batch * batch_size, used - (batches - batch));
}

Order::Order(const Catalog& catalog, Shuffle shuffle, std::uint64_t epoch, const Share& share)
    : catalog_(&catalog),
      kind_(Kind::ascending),
      share_(share),
      key_(derive_key(catalog.options().seed, epoch)) {
  if (shuffle == Shuffle::exact) {
    kind_ = Kind::scattered;
    permutation_.emplace(catalog.samples().size(), key_);
  } else if (shuffle == Shuffle::window) {
    kind_ = Kind::windowed;
    permutation_.emplace(catalog.cells().count(), key_);
    windows_ = ceil_div(share.size, catalog.window());
  }
}

Order::Order(const Catalog& catalog, std::vector<std::int64_t> samples, std::int64_t batch_size)
    : catalog_(&catalog),
      kind_(Kind::listed),
      share_(Share::whole(std::ssize(samples), batch_size)),
      listed_(std::move(samples)) {}

std::int64_t Order::window_start(std::int64_t window) const {
  return window * (share_.size / windows_) + std::min(window, share_.size % windows_);
}

Order::Cursor::Cursor(const Order& order, std::int64_t position, Call& call)
    : order_(&order), position_(position) {
  if (order.kind_ != Kind::windowed || position == order.share_.used) return;
  next_window_ = position / order.window();
  while (order.window_start(next_window_ + 1) <= position) ++next_window_;
  window_start_ = order.window_start(next_window_);
  seek_cell((order.share_.first + window_start_) % order.catalog_->drawn(), call);
}

void Order::Cursor::seek_cell(std::int64_t skipped, Call& call) {
  const Cells& cells = order_->catalog_->cells();
  const std::int64_t samples = order_->catalog_->samples().size();
  if (samples % cells.largest() == 0 && samples / cells.largest() == cells.count()) {
    cell_position_ = skipped / cells.largest();
    skipped %= cells.largest();
  }
  for (;; ++cell_position_) {
    if (cell_position_ % 4096 == 0) call.check();
    cell_ = cells.at((*order_->permutation_)[cell_position_]);
    if (skipped < cell_.size()) break;
    skipped -= cell_.size();
  }
  taken_ = skipped;
}

void Order::Cursor::fill_window() {
  const Cells& cells = order_->catalog_->cells();
  window_start_ = order_->window_start(next_window_++);
  window_.resize(static_cast<std::size_t>(order_->window_start(next_window_) - window_start_));
  for (std::int64_t& sample : window_) {
    if (taken_ == cell_.size()) {
      cell_position_ = (cell_position_ + 1) % cells.count();
      cell_ = cells.at((*order_->permutation_)[cell_position_]);
      taken_ = 0;
    }
    sample = cell_.sample(taken_++);
  }
  shuffle_numbers(window_, derive_key(order_->key_, order_->share_.first + window_start_));
}

std::int64_t Order::Cursor::next() {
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
