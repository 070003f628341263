#include "loader/batch_scheduler.h"

#include <numeric>

namespace headrace::loading {
namespace {

constexpr std::size_t kDeliverySize = 1 * kMiB;
constexpr std::size_t kMostInDelivery = 1024;
// A larger batch has left the cache by the time that it is used.
constexpr std::size_t kLargestCachedBatch = 8 * kMiB;

}  // namespace

std::vector<std::size_t> EpochSpec::sizes() const {
  std::vector<std::size_t> sizes;
  for (const StoreCatalog::Field& field : catalog->fields()) {
    const bool stored = !as_stored.empty() && as_stored[sizes.size()];
    sizes.push_back(stored ? field.column.stored_size() : field.column.size());
  }
  return sizes;
}

void BatchScheduler::Delivery::run() const {
  for (std::size_t i = 0; i < slot_refs.size(); ++i) {
    const auto [memory, start] = places[i];
    if (as_stored) {
      std::memcpy(start, slot_refs[i].slot, column->stored_size());
    } else {
      column->converter().run(start, slot_refs[i].slot, memory->size() > kLargestCachedBatch);
    }
    if (StringArena* const characters = memory->characters()) {
      characters->keep({.planes = {start}, .strides = Dims(1, sizeof(std::string_view))},
                       Dims(1, static_cast<std::int64_t>(column->values())));
    }
  }
}

BatchScheduler::BatchScheduler(const EpochSpec& epoch_spec, const PrefetchPlan& plan,
                               MemoryReservation& reservation, Call& call, Call& caller)
    : epoch_spec_(epoch_spec),
      plan_(plan),
      call_(call),
      sizes_(epoch_spec.sizes()),
      next_batch_(epoch_spec.first_batch) {
  const EpochShare& share = epoch_spec.order.share();
  const std::int64_t first = share.start_of(next_batch_);
  const SampleOrder::Cursor cursor(epoch_spec.order, first, caller);
  for (std::size_t i = 0; i < sizes_.size(); ++i) {
    const StoreCatalog::Field& field = epoch_spec.catalog->fields()[i];
    objects_.emplace_back(plan.queues[i].objects);
    queues_.emplace_back(field, plan.queues[i], cursor, first, share.used, reservation);
    if (!epoch_spec.whole.empty()) continue;
    pools_.emplace_back(sizes_[i] * std::min(share.batch_size, share.used),
                        field.column.stored_type().variable());
  }
  open_batches();
}

void BatchScheduler::open_batches() {
  const EpochShare& share = epoch_spec_.order.share();
  while (std::ssize(open_) < plan_.ahead && next_batch_ < share.batches &&
         std::ranges::all_of(pools_, &BatchPool::can_take)) {
    const std::int64_t first = share.start_of(next_batch_);
    const std::int64_t end = share.start_of(next_batch_ + 1);
    Open open = {first, end, (end - first) * std::ssize(queues_)};
    for (BatchPool& pool : pools_) open.batch.values.push_back(pool.take());
    open.batch.indices.reserve(static_cast<std::size_t>(end - first));
    for (std::int64_t position = first; position < end; ++position) {
      open.batch.indices.push_back(queues_.front().sample_at(position));
    }
    open_.push_back(std::move(open));
    ++next_batch_;
    for (FieldQueue& queue : queues_) queue.open_until(end);
  }
}

BatchScheduler::Open& BatchScheduler::batch_of(std::int64_t position) {
  return *std::ranges::upper_bound(open_, position, {}, &Open::end);
}

bool BatchScheduler::start_load() {
  std::vector<std::size_t> fields(queues_.size());
  std::iota(fields.begin(), fields.end(), 0);
  std::ranges::sort(fields, {}, [&](std::size_t field) { return queues_[field].turn(); });
  for (const std::size_t field : fields) {
    std::vector<SlotRef> slot_refs = queues_[field].next_load();
    if (slot_refs.empty()) continue;
    const StoreCatalog& catalog = *epoch_spec_.catalog;
    load_ = std::make_shared<CoalescedRead>(catalog.samples(), catalog.fields()[field],
                                            std::move(slot_refs), plan_.queues[field],
                                            queues_[field].slot_pool(), objects_[field], call_);
    load_field_ = field;
    return true;
  }
  return false;
}

std::optional<BatchScheduler::Step> BatchScheduler::next_step() {
  if (!load_ && !start_load()) return std::nullopt;
  Step step = {load_field_, load_, load_->take_step()};
  if (!load_->has_step()) load_.reset();
  return step;
}

void BatchScheduler::finished(const Step& step) {
  if (step.load->end_step()) queues_[step.field].loaded(step.load->slot_refs());
}

std::optional<BatchScheduler::Delivery> BatchScheduler::next_delivery() {
  for (std::size_t field = 0; field < queues_.size(); ++field) {
    const std::size_t size = sizes_[field];
    std::vector<SlotRef> slot_refs = queues_[field].next_delivery(
        std::clamp<std::size_t>(kDeliverySize / size, 1, kMostInDelivery));
    if (slot_refs.empty()) continue;
    Delivery delivery = {field, &epoch_spec_.catalog->fields()[field].column,
                         !epoch_spec_.as_stored.empty() && epoch_spec_.as_stored[field],
                         std::move(slot_refs)};
    for (const SlotRef& slot_ref : delivery.slot_refs) {
      const Open* const open = epoch_spec_.whole.empty() ? &batch_of(slot_ref.position) : nullptr;
      BatchMemory* const memory =
          open ? open->batch.values[field].get() : epoch_spec_.whole[field].get();
      delivery.places.push_back(
          {memory, memory->data() + (slot_ref.position - (open ? open->first : 0)) * size});
    }
    return delivery;
  }
  return std::nullopt;
}

bool BatchScheduler::finished(const Delivery& delivery) {
  const bool had_batch = has_batch();
  for (const SlotRef& slot_ref : delivery.slot_refs) --batch_of(slot_ref.position).missing;
  queues_[delivery.field].delivered(delivery.slot_refs);
  return !had_batch && has_batch();
}

void BatchScheduler::ask() {
  for (BatchPool& pool : pools_) pool.note_asking();
  open_batches();
}

BatchScheduler::Filled BatchScheduler::take_batch() {
  Filled batch = std::move(open_.front().batch);
  open_.pop_front();
  for (BatchPool& pool : pools_) pool.note_lent();
  open_batches();
  return batch;
}

BatchPool::Pointer BatchScheduler::take_back(std::size_t field, BatchPool::Pointer memory) {
  BatchPool& pool = pools_[field];
  pool.note_returned();
  if (std::ssize(open_) + static_cast<std::int64_t>(pool.idle()) < plan_.ahead) {
    pool.put_back(std::move(memory));
  }
  open_batches();
  return memory;
}

}  // namespace headrace::loading
