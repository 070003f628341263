#include "loader/cell_queue.h"

namespace headrace::loading {

CellQueue::CellQueue(const SampleIndex& samples, const StoreCatalog::Field& field,
                     const FieldPlan& plan, SampleOrder::Cursor cursor, std::int64_t first,
                     std::int64_t end, MemoryReservation& reservation)
    : samples_(samples),
      field_(field),
      plan_(plan),
      end_(end),
      cursor_(std::move(cursor)),
      slot_pool_(plan, /*strings=*/false, reservation),
      cache_(static_cast<std::size_t>(plan.slots)),
      first_position_(first),
      next_unadmitted_(first),
      open_end_(first) {}

void CellQueue::extend_until(std::int64_t end) {
  while (first_position_ + std::ssize(entries_) < std::min(end, end_)) {
    QueuedSample& entry = entries_.emplace_back(QueuedSample{cursor_.next(), uses_});
    const std::size_t store = samples_.store_of(entry.sample);
    const Box box = field_.layout.box(store, samples_.position(store, entry.sample));
    field_.cells->for_each_cell(store, box, [&](std::int64_t cell) {
      cache_.announce(cell);
      ++entry.cells;
    });
    entry.missing = entry.cells;
    uses_ += entry.cells;
  }
}

std::int64_t CellQueue::sample_at(std::int64_t position) {
  extend_until(position + 1);
  return at(position).sample;
}

void CellQueue::admit() {
  // The second half of the horizon is only looked at, so that each eviction knows that far ahead.
  const std::int64_t limit =
      std::min(end_, std::max(open_end_, first_position_ + plan_.horizon / 2));
  while (!next_read_ && next_unadmitted_ < limit) {
    extend_until(std::max(next_unadmitted_ + 1, first_position_ + plan_.horizon));
    QueuedSample& entry = at(next_unadmitted_);
    if (entry.slots.empty() && early_reads_ > plan_.early_slots) return;
    const auto use = cache_.acquire();
    if (!use) return;
    entry.slots.push_back(slot_pool_.at(use->slot));
    if (use->slot == cell_slots_.size()) cell_slots_.emplace_back();
    CellSlot& slot = cell_slots_[use->slot];
    if (use->is_miss) {
      slot.decoded = false;
      ++entry.reads;
      ++early_reads_;
      const Box box = field_.cells->box_of(use->item);
      next_read_ = SlotRead{field_.cells->store_of(use->item),
                            box.shape(),
                            box.lo.to_shape(),
                            {entry.slots.back()},
                            {static_cast<std::int64_t>(use->slot)}};
      if (use->next != BeladyCache::kNever) {
        const auto after =
            std::ranges::upper_bound(entries_, use->next, {}, &QueuedSample::first_use);
        next_read_->next_use = first_position_ + (after - entries_.begin()) - 1;
      }
    }
    if (slot.decoded) {
      note_cell_ready(next_unadmitted_);
    } else {
      slot.waiting.push_back(next_unadmitted_);
    }
    if (std::ssize(entry.slots) == entry.cells) ++next_unadmitted_;
  }
}

void CellQueue::note_cell_ready(std::int64_t position) {
  if (--at(position).missing == 0 && position < open_end_) deliverable_.push_back(position);
}

std::optional<SlotRead> CellQueue::next_read() {
  admit();
  std::optional<SlotRead> read = std::exchange(next_read_, std::nullopt);
  // Another worker can deliver what needs no read, while this one reads.
  admit();
  return read;
}

void CellQueue::finish_read(const SlotRead& read) {
  CellSlot& slot = cell_slots_[static_cast<std::size_t>(read.ids.front())];
  slot.decoded = true;
  for (const std::int64_t position : std::exchange(slot.waiting, {})) note_cell_ready(position);
}

void CellQueue::open_until(std::int64_t end) {
  extend_until(end);
  for (; open_end_ < end; ++open_end_) {
    if (at(open_end_).missing == 0) deliverable_.push_back(open_end_);
  }
}

std::vector<StagedSample> CellQueue::next_delivery(std::size_t max_count) {
  admit();
  std::vector<StagedSample> staged;
  for (; !deliverable_.empty() && staged.size() < max_count; deliverable_.pop_front()) {
    const QueuedSample& entry = at(deliverable_.front());
    staged.push_back({entry.sample, deliverable_.front(), nullptr, entry.slots});
  }
  return staged;
}

void CellQueue::finish_delivery(std::span<const StagedSample> samples) {
  for (const StagedSample& staged : samples) {
    QueuedSample& entry = at(staged.position);
    for (const std::byte* slot : entry.slots) cache_.release(slot_pool_.number_of(slot));
    early_reads_ -= entry.reads;
    entry.delivered = true;
  }
  for (; !entries_.empty() && entries_.front().delivered; ++first_position_) entries_.pop_front();
}

}  // namespace headrace::loading
