#include "loader/sample_order.h"

#include <ranges>

#include "headrace/text.h"

namespace headrace::loading {
namespace {

// A loop over many groups or samples checks for an interrupt this often.
constexpr std::int64_t kStepsBetweenChecks = 4096;

}  // namespace

SampleOrder::SampleOrder(const StoreCatalog& catalog,
                         std::shared_ptr<const SelectedSamples> selected, Shuffle shuffle,
                         std::uint64_t epoch, RankShare share, Call& call)
    : catalog_(&catalog),
      selected_(std::move(selected)),
      share_(std::move(share)),
      length_(selected_->per_epoch()),
      draws_(selected_->draws()),
      key_(derive_key(catalog.options().seed, epoch)) {
  const bool is_range = selected_->is_range() && !draws_;
  if (shuffle == Shuffle::window) {
    kind_ = Kind::windowed;
    if (is_range) {
      permutation_.emplace(catalog.chunk_groups().count(), key_);
    } else {
      sort_by_group(call);
    }
  } else if (shuffle == Shuffle::exact && !draws_) {
    if (is_range && selected_->size() == catalog.samples().size()) kind_ = Kind::shuffled;
    permutation_.emplace(selected_->size(), key_);
  } else if (is_range) {
    kind_ = Kind::ascending;
  }
}

SampleOrder::SampleOrder(const StoreCatalog& catalog,
                         std::shared_ptr<const SelectedSamples> selected, std::int64_t batch_size)
    : catalog_(&catalog),
      selected_(std::move(selected)),
      kind_(selected_->is_range() ? Kind::ascending : Kind::other),
      share_(RankShare::whole(selected_->size(), batch_size)),
      length_(selected_->size()) {}

void SampleOrder::sort_by_group(Call& call) {
  using Keyed = std::pair<std::uint64_t, std::int64_t>;
  constexpr std::uint64_t kEach = sizeof(Keyed) + sizeof(std::int64_t);
  if (static_cast<std::uint64_t>(length_) > call.memory_limit() / 2 / kEach) {
    fail(ErrorKind::memory,
         "a windowed shuffle of {} listed or drawn samples takes {} bytes for each, which exceeds "
         "half of the memory limit of {}. Raise it, or use shuffle=True.",
         length_, kEach, format_size(call.memory_limit()));
  }
  // The draws use key_ itself.
  const std::uint64_t key = derive_key(key_, UINT64_MAX);
  std::vector<Keyed> keyed;
  keyed.reserve(static_cast<std::size_t>(length_));
  for (std::int64_t place = 0; place < length_; ++place) {
    if (place % kStepsBetweenChecks == 0) call.check();
    const std::int64_t sample = sequence_at(place);
    keyed.emplace_back(derive_key(key, catalog_->chunk_groups().first_sample_of(sample)), sample);
  }
  std::ranges::sort(keyed);
  const auto samples = std::views::values(keyed);
  sorted_.assign(samples.begin(), samples.end());
}

std::int64_t SampleOrder::sequence_at(std::int64_t place) const {
  if (!sorted_.empty()) return sorted_[place];
  if (draws_) return selected_->draw(derive_key(key_, place));
  return (*selected_)[permutation_ ? (*permutation_)[place] : place];
}

std::int64_t SampleOrder::windows_in(const ShareSegment& segment) const {
  return ceil_div(segment.share_size, catalog_->window());
}

std::int64_t SampleOrder::window() const {
  std::int64_t longest = 0;
  for (const ShareSegment& segment : share_.segments) {
    if (kind_ == Kind::windowed && segment.share_size > 0)
      longest = std::max(longest, ceil_div(segment.share_size, windows_in(segment)));
  }
  return longest;
}

std::uint64_t SampleOrder::memory() const {
  return selected_->memory() + 8 * (Permutation::kMaxTableSize + sorted_.size());
}

SampleOrder::Cursor::Cursor(const SampleOrder& order, std::int64_t position, Call& call)
    : order_(&order) {
  if (position == order.share_.used) return;
  for (; position >= segment().size(); ++segment_) position -= segment().size();
  seek(segment().begin + position, [&] { call.check(); });
}

std::int64_t SampleOrder::Cursor::window_start(std::int64_t window) const {
  const std::int64_t size = segment().share_size;
  const std::int64_t windows = order_->windows_in(segment());
  return window * (size / windows) + std::min(window, size % windows);
}

void SampleOrder::Cursor::seek(std::int64_t position, FunctionRef<void()> poll) {
  position_ = position;
  if (order_->kind_ != Kind::windowed) return;
  next_window_ = position / window_start(1);
  while (window_start(next_window_ + 1) <= position) ++next_window_;
  window_start_ = window_start(next_window_);
  window_.clear();
  if (order_->sorted_.empty())
    seek_group((segment().share_first + window_start_) % order_->length_, poll);
}

void SampleOrder::Cursor::seek_group(std::int64_t skipped, FunctionRef<void()> poll) {
  const ChunkGroups& groups = order_->catalog_->chunk_groups();
  const std::int64_t samples = order_->catalog_->samples().size();
  group_position_ = 0;
  // If all groups have the same size, the right one can be computed instead of searched for.
  if (order_->length_ == samples && samples % groups.max_size() == 0 &&
      samples / groups.max_size() == groups.count()) {
    group_position_ = skipped / groups.max_size();
    skipped %= groups.max_size();
  }
  for (;; ++group_position_) {
    if (group_position_ % kStepsBetweenChecks == 0) poll();
    enter_group();
    if (skipped < group_end_ - next_in_group_) break;
    skipped -= group_end_ - next_in_group_;
  }
  next_in_group_ += skipped;
}

void SampleOrder::Cursor::enter_group() {
  group_ = order_->catalog_->chunk_groups().at((*order_->permutation_)[group_position_]);
  const std::int64_t first = (*order_->selected_)[0];
  next_in_group_ = group_.count_before(first);
  group_end_ = group_.count_before(first + order_->length_);
}

void SampleOrder::Cursor::fill_window() {
  window_start_ = window_start(next_window_++);
  window_.resize(static_cast<std::size_t>(window_start(next_window_) - window_start_));
  const std::int64_t start = segment().share_first + window_start_;
  for (std::int64_t place = start; std::int64_t& sample : window_) {
    if (!order_->sorted_.empty()) {
      sample = order_->sequence_at(place++ % order_->length_);
      continue;
    }
    while (next_in_group_ == group_end_) {
      group_position_ = (group_position_ + 1) % order_->catalog_->chunk_groups().count();
      enter_group();
    }
    sample = group_.sample(next_in_group_++);
  }
  shuffle_numbers(window_, derive_key(order_->key_, start));
}

std::int64_t SampleOrder::Cursor::next() {
  if (position_ == segment().end) {
    ++segment_;
    seek(segment().begin, [] {});
  }
  const std::int64_t position = position_++;
  if (order_->kind_ != Kind::windowed)
    return order_->sequence_at((segment().share_first + position) % order_->length_);
  if (position - window_start_ >= std::ssize(window_)) fill_window();
  return window_[position - window_start_];
}

}  // namespace headrace::loading
