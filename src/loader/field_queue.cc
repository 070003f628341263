#include "loader/field_queue.h"

namespace headrace::loading {

FieldQueue::FieldQueue(const StoreCatalog::Field& field, const FieldPlan& plan,
                       SampleOrder::Cursor cursor, std::int64_t first, std::int64_t end,
                       MemoryReservation& reservation)
    : chunk_groups_(field.chunk_groups),
      plan_(plan),
      end_(end),
      cursor_(std::move(cursor)),
      slot_pool_(plan, field.layout.stored_type().variable(), reservation),
      first_position_(first),
      next_unread_(first),
      open_end_(first) {}

void FieldQueue::extend_until(std::int64_t end) {
  for (auto position = first_position_ + std::ssize(entries_); position < std::min(end, end_);
       ++position) {
    entries_.push_back({cursor_.next()});
    if (plan_.lookahead == 0) continue;
    const auto [last, is_first] = last_position_of_group_.try_emplace(
        chunk_groups_.first_sample_of(entries_.back().sample), position);
    if (!is_first && position - last->second <= UINT32_MAX) {
      at(last->second).next_in_group = static_cast<std::uint32_t>(position - last->second);
    }
    last->second = position;
  }
}

std::int64_t FieldQueue::sample_at(std::int64_t position) {
  extend_until(position + 1);
  return at(position).sample;
}

std::int64_t FieldQueue::count_followers() {
  if (followers_ >= 0) return followers_;
  followers_ = 0;
  for (std::int64_t position = next_unread_;
       at(position).next_in_group > 0 && followers_ <= plan_.early_slots;) {
    position += at(position).next_in_group;
    ++followers_;
  }
  return followers_;
}

SampleSlot FieldQueue::assign_slot(std::int64_t position, bool early) {
  QueuedSample& entry = at(position);
  entry.slot = slot_pool_.take();
  entry.state = QueuedSample::State::reading;
  entry.early = early;
  early_slots_used_ += early ? 1 : 0;
  ++in_transit_;
  return {entry.sample, position, entry.slot};
}

std::vector<SampleSlot> FieldQueue::next_read() {
  if (next_unread_ == end_ || slot_pool_.free() == 0) return {};
  // Reading ahead in order must not use up the slots that are meant for early samples.
  const std::int64_t regular_slots_used = plan_.slots - slot_pool_.free() - early_slots_used_;
  if (!plan_.fits_whole_groups && regular_slots_used >= plan_.slots - plan_.early_slots) return {};
  extend_until(next_unread_ + plan_.lookahead + 1);
  const std::int64_t max_followers =
      std::min(plan_.early_slots - early_slots_used_, slot_pool_.free() - 1);
  const bool slots_will_free_up = in_transit_ > 0 || next_unread_ >= open_end_;
  if (plan_.fits_whole_groups && count_followers() > max_followers && slots_will_free_up) return {};

  std::vector<SampleSlot> slots = {assign_slot(next_unread_, /*early=*/false)};
  std::int64_t position = next_unread_;
  while (at(position).next_in_group > 0 && std::ssize(slots) <= max_followers) {
    position += at(position).next_in_group;
    slots.push_back(assign_slot(position, /*early=*/true));
  }
  if (plan_.lookahead > 0 && at(position).next_in_group == 0) {
    last_position_of_group_.erase(chunk_groups_.first_sample_of(at(position).sample));
  }
  while (next_unread_ < first_position_ + std::ssize(entries_) &&
         at(next_unread_).state != QueuedSample::State::waiting)
    ++next_unread_;
  followers_ = -1;
  return slots;
}

void FieldQueue::finish_read(std::span<const SampleSlot> slots) {
  for (const SampleSlot& slot : slots) {
    at(slot.position).state = QueuedSample::State::staged;
    if (slot.position < open_end_) {
      deliverable_.push_back(slot.position);
    } else {
      --in_transit_;
    }
  }
}

void FieldQueue::open_until(std::int64_t end) {
  extend_until(end);
  for (; open_end_ < end; ++open_end_) {
    if (at(open_end_).state != QueuedSample::State::staged) continue;
    deliverable_.push_back(open_end_);
    ++in_transit_;
  }
}

std::vector<SampleSlot> FieldQueue::next_delivery(std::size_t max_count) {
  std::vector<SampleSlot> slots;
  for (; !deliverable_.empty() && slots.size() < max_count; deliverable_.pop_back()) {
    const QueuedSample& entry = at(deliverable_.back());
    slots.push_back({entry.sample, deliverable_.back(), entry.slot});
  }
  return slots;
}

void FieldQueue::finish_delivery(std::span<const SampleSlot> slots) {
  for (const SampleSlot& slot : slots) {
    QueuedSample& entry = at(slot.position);
    entry.state = QueuedSample::State::delivered;
    slot_pool_.give_back(slot.data);
    early_slots_used_ -= entry.early ? 1 : 0;
    --in_transit_;
  }
  for (; !entries_.empty() && entries_.front().state == QueuedSample::State::delivered;
       ++first_position_) {
    entries_.pop_front();
  }
}

}  // namespace headrace::loading
