#include "loader/sample_queue.h"

namespace headrace::loading {

SampleQueue::SampleQueue(const SampleIndex& samples, const StoreCatalog::Field& field,
                         const FieldPlan& plan, SampleOrder::Cursor cursor, std::int64_t first,
                         std::int64_t end, MemoryReservation& reservation)
    : samples_(samples),
      layout_(field.layout),
      chunk_groups_(field.chunk_groups),
      plan_(plan),
      end_(end),
      cursor_(std::move(cursor)),
      slot_pool_(plan, field.layout.stored_type().variable(), reservation),
      first_position_(first),
      next_unread_(first),
      open_end_(first) {}

void SampleQueue::extend_until(std::int64_t end) {
  for (auto position = first_position_ + std::ssize(entries_); position < std::min(end, end_);
       ++position) {
    entries_.push_back({cursor_.next()});
    if (plan_.horizon == 0) continue;
    const auto [last, is_first] = last_position_of_group_.try_emplace(
        chunk_groups_.first_sample_of(entries_.back().sample), position);
    if (!is_first && position - last->second <= UINT32_MAX) {
      at(last->second).next_in_group = static_cast<std::uint32_t>(position - last->second);
    }
    last->second = position;
  }
}

std::int64_t SampleQueue::sample_at(std::int64_t position) {
  extend_until(position + 1);
  return at(position).sample;
}

std::int64_t SampleQueue::follower_of(std::int64_t position) {
  const std::int64_t next = position + at(position).next_in_group;
  return next > position && next <= next_unread_ + plan_.lookahead ? next : -1;
}

std::int64_t SampleQueue::count_followers() {
  if (followers_ >= 0) return followers_;
  followers_ = 0;
  for (std::int64_t position = follower_of(next_unread_);
       position >= 0 && followers_ <= plan_.early_slots; position = follower_of(position)) {
    ++followers_;
  }
  return followers_;
}

void SampleQueue::assign_slot(std::int64_t position, bool early) {
  QueuedSample& entry = at(position);
  entry.slot = slot_pool_.take();
  entry.state = QueuedSample::State::reading;
  entry.early = early;
  early_slots_used_ += early ? 1 : 0;
  ++in_transit_;
}

SlotRead SampleQueue::read_of(std::vector<std::int64_t> positions) {
  std::ranges::sort(positions, {}, [&](std::int64_t position) { return at(position).sample; });
  SlotRead read = {samples_.store_of(at(positions.front()).sample), layout_.extents()};
  read.slots.reserve(positions.size());
  read.corners.reserve(positions.size() * read.extents.rank());
  for (const std::int64_t position : positions) {
    const QueuedSample& entry = at(position);
    const Dims corner = layout_.box(read.store, samples_.position(read.store, entry.sample)).lo;
    read.corners.insert(read.corners.end(), corner.begin(), corner.end());
    read.slots.push_back(entry.slot);
  }
  read.ids = std::move(positions);
  return read;
}

std::optional<SlotRead> SampleQueue::next_read() {
  if (next_unread_ == end_ || slot_pool_.free() == 0) return {};
  // Reading ahead in order must not use up the slots that are meant for early samples.
  const std::int64_t regular_slots_used = plan_.slots - slot_pool_.free() - early_slots_used_;
  if (!plan_.fits_whole_groups && regular_slots_used >= plan_.slots - plan_.early_slots) return {};
  extend_until(next_unread_ + plan_.horizon + 1);
  const std::int64_t max_followers =
      std::min(plan_.early_slots - early_slots_used_, slot_pool_.free() - 1);
  const bool slots_will_free_up = in_transit_ > 0 || next_unread_ >= open_end_;
  if (plan_.fits_whole_groups && count_followers() > max_followers && slots_will_free_up) return {};

  std::vector<std::int64_t> positions = {next_unread_};
  while (follower_of(positions.back()) >= 0 && std::ssize(positions) <= max_followers)
    positions.push_back(follower_of(positions.back()));
  for (const std::int64_t position : positions) assign_slot(position, position != next_unread_);
  const std::int64_t last = positions.back();
  SlotRead read = read_of(std::move(positions));
  if (at(last).next_in_group > 0) {
    read.next_use = last + at(last).next_in_group;
  } else if (plan_.horizon > 0) {
    last_position_of_group_.erase(chunk_groups_.first_sample_of(at(last).sample));
  }
  while (next_unread_ < first_position_ + std::ssize(entries_) &&
         at(next_unread_).state != QueuedSample::State::waiting)
    ++next_unread_;
  followers_ = -1;
  return read;
}

void SampleQueue::finish_read(const SlotRead& read) {
  for (const std::int64_t position : read.ids) {
    at(position).state = QueuedSample::State::staged;
    if (position < open_end_) {
      deliverable_.push_back(position);
    } else {
      --in_transit_;
    }
  }
}

void SampleQueue::open_until(std::int64_t end) {
  extend_until(end);
  for (; open_end_ < end; ++open_end_) {
    if (at(open_end_).state != QueuedSample::State::staged) continue;
    deliverable_.push_back(open_end_);
    ++in_transit_;
  }
}

std::vector<StagedSample> SampleQueue::next_delivery(std::size_t max_count) {
  std::vector<StagedSample> staged;
  for (; !deliverable_.empty() && staged.size() < max_count; deliverable_.pop_back()) {
    const QueuedSample& entry = at(deliverable_.back());
    staged.push_back({entry.sample, deliverable_.back(), entry.slot});
  }
  return staged;
}

void SampleQueue::finish_delivery(std::span<const StagedSample> samples) {
  for (const StagedSample& staged : samples) {
    QueuedSample& entry = at(staged.position);
    entry.state = QueuedSample::State::delivered;
    slot_pool_.give_back(staged.slot);
    early_slots_used_ -= entry.early ? 1 : 0;
    --in_transit_;
  }
  for (; !entries_.empty() && entries_.front().state == QueuedSample::State::delivered;
       ++first_position_) {
    entries_.pop_front();
  }
}

}  // namespace headrace::loading
