#include "loader/batch_scheduler.h"

#include <numeric>

namespace headrace::loading {
namespace {

// A delivery takes about this many bytes, and a bounded number of tiny samples. Larger deliveries
// need less locking, and smaller ones spread a batch over more workers.
constexpr std::size_t kDeliverySize = 1 * kMiB;
constexpr std::size_t kMaxSamplesPerDelivery = 1024;
// A larger batch would leave the CPU's caches before it is used, so it is filled with stores that
// bypass them.
constexpr std::size_t kMaxCachedBatchSize = 8 * kMiB;

}  // namespace

std::vector<std::size_t> EpochSpec::sample_sizes() const {
  std::vector<std::size_t> sizes;
  for (const StoreCatalog::Field& field : catalog->fields()) {
    const bool stored = !as_stored.empty() && as_stored[sizes.size()];
    sizes.push_back(stored ? field.layout.stored_size() : field.layout.size());
  }
  return sizes;
}

void BatchScheduler::SampleDelivery::run() const {
  for (std::size_t i = 0; i < slots.size(); ++i) {
    const auto [memory, start] = destinations[i];
    if (as_stored) {
      std::memcpy(start, slots[i].data, layout->stored_size());
    } else {
      layout->converter().run(start, slots[i].data, memory->size() > kMaxCachedBatchSize);
    }
    if (StringArena* const string_arena = memory->string_arena()) {
      string_arena->keep({.planes = {start}, .strides = Dims(1, sizeof(std::string_view))},
                         Dims(1, static_cast<std::int64_t>(layout->values())));
    }
  }
}

BatchScheduler::BatchScheduler(const EpochSpec& spec, const PrefetchPlan& plan,
                               MemoryReservation& reservation, Call& call, Call& caller)
    : spec_(spec),
      plan_(plan),
      call_(call),
      sample_sizes_(spec.sample_sizes()),
      next_batch_(spec.first_batch) {
  const RankShare& share = spec.order.share();
  const std::int64_t first = share.start_of(next_batch_);
  const SampleOrder::Cursor cursor(spec.order, first, caller);
  for (std::size_t i = 0; i < sample_sizes_.size(); ++i) {
    const StoreCatalog::Field& field = spec.catalog->fields()[i];
    object_caches_.emplace_back(plan.fields[i].open_objects);
    queues_.emplace_back(field, plan.fields[i], cursor, first, share.used, reservation);
    if (!spec.single_batch.empty()) continue;
    pools_.emplace_back(sample_sizes_[i] * std::min(share.batch_size, share.used),
                        field.layout.stored_type().variable());
  }
  open_batches();
}

void BatchScheduler::open_batches() {
  const RankShare& share = spec_.order.share();
  while (std::ssize(open_) < plan_.batches_ahead && next_batch_ < share.batches &&
         std::ranges::all_of(pools_, &BatchMemoryPool::can_take)) {
    const std::int64_t first = share.start_of(next_batch_);
    const std::int64_t end = share.start_of(next_batch_ + 1);
    OpenBatch open = {.first = first, .end = end, .missing = (end - first) * std::ssize(queues_)};
    for (BatchMemoryPool& pool : pools_) open.batch.values.push_back(pool.take());
    open.batch.indices.reserve(static_cast<std::size_t>(end - first));
    for (std::int64_t position = first; position < end; ++position) {
      open.batch.indices.push_back(queues_.front().sample_at(position));
    }
    open_.push_back(std::move(open));
    ++next_batch_;
    for (FieldQueue& queue : queues_) queue.open_until(end);
  }
}

BatchScheduler::OpenBatch& BatchScheduler::batch_of(std::int64_t position) {
  return *std::ranges::upper_bound(open_, position, {}, &OpenBatch::end);
}

bool BatchScheduler::start_read() {
  std::vector<std::size_t> fields(queues_.size());
  std::iota(fields.begin(), fields.end(), 0);
  std::ranges::sort(fields, {}, [&](std::size_t field) { return queues_[field].next_unread(); });
  for (const std::size_t field : fields) {
    std::vector<SampleSlot> slots = queues_[field].next_read();
    if (slots.empty()) continue;
    const StoreCatalog& catalog = *spec_.catalog;
    read_ = std::make_shared<CoalescedRead>(
        catalog.samples(), catalog.fields()[field], std::move(slots), plan_.fields[field],
        queues_[field].slot_pool(), object_caches_[field], call_);
    read_field_ = field;
    return true;
  }
  return false;
}

std::optional<BatchScheduler::ReadStep> BatchScheduler::next_step() {
  if (!read_ && !start_read()) return std::nullopt;
  ReadStep step = {read_field_, read_, read_->take_step()};
  if (!read_->has_step()) read_.reset();
  return step;
}

void BatchScheduler::finished(const ReadStep& step) {
  if (step.read->end_step()) queues_[step.field].finish_read(step.read->slots());
}

std::optional<BatchScheduler::SampleDelivery> BatchScheduler::next_delivery() {
  for (std::size_t field = 0; field < queues_.size(); ++field) {
    const std::size_t size = sample_sizes_[field];
    std::vector<SampleSlot> slots = queues_[field].next_delivery(
        std::clamp<std::size_t>(kDeliverySize / size, 1, kMaxSamplesPerDelivery));
    if (slots.empty()) continue;
    SampleDelivery delivery = {field, &spec_.catalog->fields()[field].layout,
                               !spec_.as_stored.empty() && spec_.as_stored[field],
                               std::move(slots)};
    for (const SampleSlot& slot : delivery.slots) {
      BatchMemory* memory = nullptr;
      std::int64_t index_in_batch = slot.position;
      if (spec_.single_batch.empty()) {
        const OpenBatch& open = batch_of(slot.position);
        memory = open.batch.values[field].get();
        index_in_batch -= open.first;
      } else {
        memory = spec_.single_batch[field].get();
      }
      delivery.destinations.push_back({memory, memory->data() + index_in_batch * size});
    }
    return delivery;
  }
  return std::nullopt;
}

bool BatchScheduler::finished(const SampleDelivery& delivery) {
  const bool had_batch = has_batch();
  for (const SampleSlot& slot : delivery.slots) --batch_of(slot.position).missing;
  queues_[delivery.field].finish_delivery(delivery.slots);
  return !had_batch && has_batch();
}

void BatchScheduler::request_batch() {
  for (BatchMemoryPool& pool : pools_) pool.note_request();
  open_batches();
}

BatchScheduler::FilledBatch BatchScheduler::take_batch() {
  FilledBatch batch = std::move(open_.front().batch);
  open_.pop_front();
  for (BatchMemoryPool& pool : pools_) pool.note_lent();
  open_batches();
  return batch;
}

BatchMemoryPool::Pointer BatchScheduler::take_back(std::size_t field,
                                                   BatchMemoryPool::Pointer memory) {
  BatchMemoryPool& pool = pools_[field];
  pool.note_returned();
  if (std::ssize(open_) + static_cast<std::int64_t>(pool.idle()) < plan_.batches_ahead) {
    pool.put_back(std::move(memory));
  }
  open_batches();
  return memory;
}

}  // namespace headrace::loading
