#include "loader/field_queue.h"

namespace headrace::loading {

FieldQueue::FieldQueue(const StoreCatalog::Field& field, const FieldPlan& plan,
                       SampleOrder::Cursor cursor, std::int64_t first, std::int64_t end,
                       MemoryReservation& reservation)
    : chunk_groups_(field.chunk_groups),
      plan_(plan),
      end_(end),
      cursor_(std::move(cursor)),
      slot_pool_(plan, field.column.stored_type().variable(), reservation),
      oldest_(first),
      turn_(first),
      open_(first) {}

void FieldQueue::look_until(std::int64_t end) {
  for (auto position = oldest_ + std::ssize(entries_); position < std::min(end, end_); ++position) {
    entries_.push_back({cursor_.next()});
    if (plan_.horizon == 0) continue;
    const auto [last, is_first] =
        last_of_chunk_group_.try_emplace(chunk_groups_.leader_of(entries_.back().sample), position);
    if (!is_first && position - last->second <= UINT32_MAX) {
      at(last->second).gap = static_cast<std::uint32_t>(position - last->second);
    }
    last->second = position;
  }
}

std::int64_t FieldQueue::sample_at(std::int64_t position) {
  look_until(position + 1);
  return at(position).sample;
}

std::int64_t FieldQueue::count_followers() {
  if (followers_ >= 0) return followers_;
  followers_ = 0;
  for (std::int64_t position = turn_; at(position).gap > 0 && followers_ <= plan_.early;) {
    position += at(position).gap;
    ++followers_;
  }
  return followers_;
}

SlotRef FieldQueue::slot_ref(std::int64_t position, bool early) {
  Entry& entry = at(position);
  entry.slot = slot_pool_.take();
  entry.state = Entry::State::loading;
  entry.early = early;
  early_ += early ? 1 : 0;
  ++moving_;
  return {entry.sample, position, entry.slot};
}

std::vector<SlotRef> FieldQueue::next_load() {
  if (turn_ == end_ || slot_pool_.free() == 0) return {};
  // Running ahead must not take the slots that are meant for early samples.
  const std::int64_t in_turn = plan_.slots - slot_pool_.free() - early_;
  if (!plan_.patient && in_turn >= plan_.slots - plan_.early) return {};
  look_until(turn_ + plan_.horizon + 1);
  const std::int64_t room = std::min(plan_.early - early_, slot_pool_.free() - 1);
  const bool room_will_come = moving_ > 0 || turn_ >= open_;
  if (plan_.patient && count_followers() > room && room_will_come) return {};

  std::vector<SlotRef> slot_refs = {slot_ref(turn_, false)};
  std::int64_t position = turn_;
  while (at(position).gap > 0 && std::ssize(slot_refs) <= room) {
    position += at(position).gap;
    slot_refs.push_back(slot_ref(position, true));
  }
  if (plan_.horizon > 0 && at(position).gap == 0) {
    last_of_chunk_group_.erase(chunk_groups_.leader_of(at(position).sample));
  }
  while (turn_ < oldest_ + std::ssize(entries_) && at(turn_).state != Entry::State::waiting)
    ++turn_;
  followers_ = -1;
  return slot_refs;
}

void FieldQueue::loaded(std::span<const SlotRef> slot_refs) {
  for (const SlotRef& slot_ref : slot_refs) {
    at(slot_ref.position).state = Entry::State::staged;
    if (slot_ref.position < open_) {
      ready_.push_back(slot_ref.position);
    } else {
      --moving_;
    }
  }
}

void FieldQueue::open_until(std::int64_t end) {
  look_until(end);
  for (; open_ < end; ++open_) {
    if (at(open_).state != Entry::State::staged) continue;
    ready_.push_back(open_);
    ++moving_;
  }
}

std::vector<SlotRef> FieldQueue::next_delivery(std::size_t most) {
  std::vector<SlotRef> slot_refs;
  for (; !ready_.empty() && slot_refs.size() < most; ready_.pop_back()) {
    const Entry& entry = at(ready_.back());
    slot_refs.push_back({entry.sample, ready_.back(), entry.slot});
  }
  return slot_refs;
}

void FieldQueue::delivered(std::span<const SlotRef> slot_refs) {
  for (const SlotRef& slot_ref : slot_refs) {
    Entry& entry = at(slot_ref.position);
    entry.state = Entry::State::delivered;
    slot_pool_.give_back(slot_ref.slot);
    early_ -= entry.early ? 1 : 0;
    --moving_;
  }
  for (; !entries_.empty() && entries_.front().state == Entry::State::delivered; ++oldest_) {
    entries_.pop_front();
  }
}

}  // namespace headrace::loading
