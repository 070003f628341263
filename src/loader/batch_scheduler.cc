#include "loader/batch_scheduler.h"

#include <numeric>

namespace headrace::loading {
namespace {

constexpr std::size_t kDeliverySize = 1 * kMiB;
constexpr std::size_t kMostInDelivery = 1024;
// A larger batch has left the cache by the time that it is used.
constexpr std::size_t kLargestCachedBatch = 8 * kMiB;

}  // namespace

std::vector<std::size_t> Errand::sizes() const {
  std::vector<std::size_t> sizes;
  for (const Catalog::Field& field : catalog->fields()) {
    const bool stored = !as_stored.empty() && as_stored[sizes.size()];
    sizes.push_back(stored ? field.column.stored_size() : field.column.size());
  }
  return sizes;
}

void Conveyor::Delivery::run() const {
  for (std::size_t i = 0; i < seats.size(); ++i) {
    const auto [memory, start] = places[i];
    if (as_stored) {
      std::memcpy(start, seats[i].slot, column->stored_size());
    } else {
      column->converter().run(start, seats[i].slot, memory->size() > kLargestCachedBatch);
    }
    if (Characters* const characters = memory->characters()) {
      characters->keep({.planes = {start}, .strides = Dims(1, sizeof(std::string_view))},
                       Dims(1, static_cast<std::int64_t>(column->values())));
    }
  }
}

Conveyor::Conveyor(const Errand& errand, const FeedPlan& plan, Allowance& allowance, Call& call,
                   Call& caller)
    : errand_(errand),
      plan_(plan),
      call_(call),
      sizes_(errand.sizes()),
      next_batch_(errand.first_batch) {
  const Share& share = errand.order.share();
  const std::int64_t first = share.start_of(next_batch_);
  const Order::Cursor cursor(errand.order, first, caller);
  for (std::size_t i = 0; i < sizes_.size(); ++i) {
    const Catalog::Field& field = errand.catalog->fields()[i];
    objects_.emplace_back(plan.lanes[i].objects);
    lanes_.emplace_back(field, plan.lanes[i], cursor, first, share.used, allowance);
    if (!errand.whole.empty()) continue;
    shelves_.emplace_back(sizes_[i] * std::min(share.batch_size, share.used),
                          field.column.stored_type().variable());
  }
  open_batches();
}

void Conveyor::open_batches() {
  const Share& share = errand_.order.share();
  while (std::ssize(open_) < plan_.ahead && next_batch_ < share.batches &&
         std::ranges::all_of(shelves_, &BatchShelf::can_take)) {
    const std::int64_t first = share.start_of(next_batch_);
    const std::int64_t end = share.start_of(next_batch_ + 1);
    Open open = {first, end, (end - first) * std::ssize(lanes_)};
    for (BatchShelf& shelf : shelves_) open.batch.values.push_back(shelf.take());
    open.batch.indices.reserve(static_cast<std::size_t>(end - first));
    for (std::int64_t position = first; position < end; ++position) {
      open.batch.indices.push_back(lanes_.front().sample_at(position));
    }
    open_.push_back(std::move(open));
    ++next_batch_;
    for (Lane& lane : lanes_) lane.open_until(end);
  }
}

Conveyor::Open& Conveyor::batch_of(std::int64_t position) {
  return *std::ranges::upper_bound(open_, position, {}, &Open::end);
}

bool Conveyor::start_load() {
  std::vector<std::size_t> fields(lanes_.size());
  std::iota(fields.begin(), fields.end(), 0);
  std::ranges::sort(fields, {}, [&](std::size_t field) { return lanes_[field].turn(); });
  for (const std::size_t field : fields) {
    std::vector<Seat> seats = lanes_[field].next_load();
    if (seats.empty()) continue;
    const Catalog& catalog = *errand_.catalog;
    load_ =
        std::make_shared<Load>(catalog.samples(), catalog.fields()[field], std::move(seats),
                               plan_.lanes[field], lanes_[field].stage(), objects_[field], call_);
    load_field_ = field;
    return true;
  }
  return false;
}

std::optional<Conveyor::Step> Conveyor::next_step() {
  if (!load_ && !start_load()) return std::nullopt;
  Step step = {load_field_, load_, load_->take_step()};
  if (!load_->has_step()) load_.reset();
  return step;
}

void Conveyor::finished(const Step& step) {
  if (step.load->end_step()) lanes_[step.field].loaded(step.load->seats());
}

std::optional<Conveyor::Delivery> Conveyor::next_delivery() {
  for (std::size_t field = 0; field < lanes_.size(); ++field) {
    const std::size_t size = sizes_[field];
    std::vector<Seat> seats = lanes_[field].next_delivery(
        std::clamp<std::size_t>(kDeliverySize / size, 1, kMostInDelivery));
    if (seats.empty()) continue;
    Delivery delivery = {field, &errand_.catalog->fields()[field].column,
                         !errand_.as_stored.empty() && errand_.as_stored[field], std::move(seats)};
    for (const Seat& seat : delivery.seats) {
      const Open* const open = errand_.whole.empty() ? &batch_of(seat.position) : nullptr;
      BatchMemory* const memory =
          open ? open->batch.values[field].get() : errand_.whole[field].get();
      delivery.places.push_back(
          {memory, memory->data() + (seat.position - (open ? open->first : 0)) * size});
    }
    return delivery;
  }
  return std::nullopt;
}

bool Conveyor::finished(const Delivery& delivery) {
  const bool had_batch = has_batch();
  for (const Seat& seat : delivery.seats) --batch_of(seat.position).missing;
  lanes_[delivery.field].delivered(delivery.seats);
  return !had_batch && has_batch();
}

void Conveyor::ask() {
  for (BatchShelf& shelf : shelves_) shelf.note_asking();
  open_batches();
}

Conveyor::Filled Conveyor::take_batch() {
  Filled batch = std::move(open_.front().batch);
  open_.pop_front();
  for (BatchShelf& shelf : shelves_) shelf.note_lent();
  open_batches();
  return batch;
}

BatchShelf::Pointer Conveyor::take_back(std::size_t field, BatchShelf::Pointer memory) {
  BatchShelf& shelf = shelves_[field];
  shelf.note_returned();
  if (std::ssize(open_) + static_cast<std::int64_t>(shelf.idle()) < plan_.ahead) {
    shelf.put_back(std::move(memory));
  }
  open_batches();
  return memory;
}

}  // namespace headrace::loading
