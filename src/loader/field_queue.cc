#include "loader/field_queue.h"

namespace headrace::loading {

Lane::Lane(const Catalog::Field& field, const LanePlan& plan, Order::Cursor cursor,
           std::int64_t first, std::int64_t end, Allowance& allowance)
    : cells_(field.cells),
      plan_(plan),
      end_(end),
      cursor_(std::move(cursor)),
      stage_(plan, field.column.stored_type().variable(), allowance),
      oldest_(first),
      turn_(first),
      open_(first) {}

void Lane::look_until(std::int64_t end) {
  for (auto position = oldest_ + std::ssize(entries_); position < std::min(end, end_); ++position) {
    entries_.push_back({cursor_.next()});
    if (plan_.horizon == 0) continue;
    const auto [last, is_first] =
        last_of_cell_.try_emplace(cells_.leader_of(entries_.back().sample), position);
    if (!is_first && position - last->second <= UINT32_MAX) {
      at(last->second).gap = static_cast<std::uint32_t>(position - last->second);
    }
    last->second = position;
  }
}

std::int64_t Lane::sample_at(std::int64_t position) {
  look_until(position + 1);
  return at(position).sample;
}

std::int64_t Lane::count_followers() {
  if (followers_ >= 0) return followers_;
  followers_ = 0;
  for (std::int64_t position = turn_; at(position).gap > 0 && followers_ <= plan_.early;) {
    position += at(position).gap;
    ++followers_;
  }
  return followers_;
}

Seat Lane::seat(std::int64_t position, bool early) {
  Entry& entry = at(position);
  entry.slot = stage_.take();
  entry.state = Entry::State::loading;
  entry.early = early;
  early_ += early ? 1 : 0;
  ++moving_;
  return {entry.sample, position, entry.slot};
}

std::vector<Seat> Lane::next_load() {
  if (turn_ == end_ || stage_.free() == 0) return {};
  // Running ahead must not take the slots that are meant for early samples.
  const std::int64_t in_turn = plan_.slots - stage_.free() - early_;
  if (!plan_.patient && in_turn >= plan_.slots - plan_.early) return {};
  look_until(turn_ + plan_.horizon + 1);
  const std::int64_t room = std::min(plan_.early - early_, stage_.free() - 1);
  const bool room_will_come = moving_ > 0 || turn_ >= open_;
  if (plan_.patient && count_followers() > room && room_will_come) return {};

  std::vector<Seat> seats = {seat(turn_, false)};
  std::int64_t position = turn_;
  while (at(position).gap > 0 && std::ssize(seats) <= room) {
    position += at(position).gap;
    seats.push_back(seat(position, true));
  }
  if (plan_.horizon > 0 && at(position).gap == 0) {
    last_of_cell_.erase(cells_.leader_of(at(position).sample));
  }
  while (turn_ < oldest_ + std::ssize(entries_) && at(turn_).state != Entry::State::waiting)
    ++turn_;
  followers_ = -1;
  return seats;
}

void Lane::loaded(std::span<const Seat> seats) {
  for (const Seat& seat : seats) {
    at(seat.position).state = Entry::State::staged;
    if (seat.position < open_) {
      ready_.push_back(seat.position);
    } else {
      --moving_;
    }
  }
}

void Lane::open_until(std::int64_t end) {
  look_until(end);
  for (; open_ < end; ++open_) {
    if (at(open_).state != Entry::State::staged) continue;
    ready_.push_back(open_);
    ++moving_;
  }
}

std::vector<Seat> Lane::next_delivery(std::size_t most) {
  std::vector<Seat> seats;
  for (; !ready_.empty() && seats.size() < most; ready_.pop_back()) {
    const Entry& entry = at(ready_.back());
    seats.push_back({entry.sample, ready_.back(), entry.slot});
  }
  return seats;
}

void Lane::delivered(std::span<const Seat> seats) {
  for (const Seat& seat : seats) {
    Entry& entry = at(seat.position);
    entry.state = Entry::State::delivered;
    stage_.give_back(seat.slot);
    early_ -= entry.early ? 1 : 0;
    --moving_;
  }
  for (; !entries_.empty() && entries_.front().state == Entry::State::delivered; ++oldest_) {
    entries_.pop_front();
  }
}

}  // namespace headrace::loading
