#include "loader/batch_scheduler.h"

#include <numeric>

#include "loader/cell_queue.h"
#include "loader/sample_queue.h"

namespace headrace::loading {
namespace {

// A delivery takes about this many bytes, and a bounded number of tiny samples. Larger deliveries
// need less locking, and smaller ones spread a batch over more workers.
constexpr std::size_t kDeliverySize = 1 * kMiB;
constexpr std::size_t kMaxSamplesPerDelivery = 1024;

}  // namespace

std::vector<std::size_t> EpochSpec::sample_sizes() const {
  std::vector<std::size_t> sizes;
  for (const StoreCatalog::Field& field : catalog->fields()) {
    const bool stored = !as_stored.empty() && as_stored[sizes.size()];
    sizes.push_back(stored ? field.layout.stored_size() : field.layout.size());
  }
  return sizes;
}

BatchScheduler::BatchScheduler(const EpochSpec& spec, const PrefetchPlan& plan,
                               MemoryReservation& reservation, Call& call, Call& caller)
    : spec_(spec),
      plan_(plan),
      call_(call),
      sample_sizes_(spec.sample_sizes()),
      first_checks_(spec.catalog->samples().stores() * sample_sizes_.size()),
      next_batch_(spec.first_batch) {
  const RankShare& share = spec.order.share();
  const std::int64_t first = share.start_of(next_batch_);
  const SampleOrder::Cursor cursor(spec.order, first, caller);
  for (std::size_t i = 0; i < sample_sizes_.size(); ++i) {
    const StoreCatalog::Field& field = spec.catalog->fields()[i];
    object_caches_.emplace_back(plan.fields[i].open_objects);
    const SampleIndex& samples = spec.catalog->samples();
    if (plan.fields[i].holds_cells) {
      queues_.push_back(std::make_unique<CellQueue>(samples, field, plan.fields[i], cursor, first,
                                                    share.used, reservation));
    } else {
      queues_.push_back(std::make_unique<SampleQueue>(samples, field, plan.fields[i], cursor, first,
                                                      share.used, reservation));
    }
    if (plan.fields[i].validation_lookahead > 0)
      validation_queues_.emplace_back(*spec.catalog, i, plan.fields[i], cursor, first);
    if (!spec.single_batch.empty()) continue;
    pools_.emplace_back(sample_sizes_[i] * std::min(share.batch_size, share.used),
                        field.layout.stored_type().variable(), spec.supplied_memory);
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
      open.batch.indices.push_back(queues_.front()->sample_at(position));
    }
    open_.push_back(std::move(open));
    ++next_batch_;
    for (const auto& queue : queues_) queue->open_until(end);
  }
}

BatchScheduler::OpenBatch& BatchScheduler::batch_of(std::int64_t position) {
  return *std::ranges::upper_bound(open_, position, {}, &OpenBatch::end);
}

std::shared_ptr<CoalescedRead> BatchScheduler::make_read(std::size_t field, SlotRead request) {
  const auto used = static_cast<double>(spec_.order.share().used);
  DiskCache::Use disk = {spec_.disk_cache.get(),
                         static_cast<double>(queues_[field]->next_unread()) / used};
  if (request.next_use != SlotRead::kNoUse)
    disk.next_use = static_cast<double>(request.next_use) / used;
  FirstCheck& first_check = first_checks_[request.store * queues_.size() + field];
  return std::make_shared<CoalescedRead>(
      spec_.catalog->fields()[field].layout, std::move(request), plan_.fields[field],
      queues_[field]->slot_pool(), first_check,
      SharedObjects{.cache = object_caches_[field], .disk = disk}, call_);
}

bool BatchScheduler::start_read() {
  std::vector<std::size_t> fields(queues_.size());
  std::iota(fields.begin(), fields.end(), 0);
  std::ranges::sort(fields, {}, [&](std::size_t field) { return queues_[field]->next_unread(); });
  for (const std::size_t field : fields) {
    std::optional<SlotRead> request = queues_[field]->next_read();
    if (!request) continue;
    read_ = make_read(field, std::move(*request));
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

std::optional<BatchScheduler::ReadStep> BatchScheduler::next_validation() {
  while (!validation_) {
    // The field that is furthest behind, among those that are not yet far enough ahead of their
    // reads.
    RevalidationQueue* next = nullptr;
    for (RevalidationQueue& queue : validation_queues_) {
      const std::int64_t end = std::min(
          queues_[queue.field()]->next_unread() + plan_.fields[queue.field()].validation_lookahead,
          spec_.order.share().used);
      if (queue.position() < end && (next == nullptr || queue.position() < next->position()))
        next = &queue;
    }
    if (next == nullptr) return std::nullopt;
    if (auto request = next->advance()) validation_ = make_read(next->field(), std::move(*request));
  }
  ReadStep step = {.read = validation_, .box = validation_->take_step()};
  if (!validation_->has_step()) validation_.reset();
  return step;
}

void BatchScheduler::finished(const ReadStep& step) {
  if (step.read->end_step()) queues_[step.field]->finish_read(step.read->request());
}

std::optional<SampleDelivery> BatchScheduler::next_delivery() {
  for (std::size_t field = 0; field < queues_.size(); ++field) {
    const std::size_t size = sample_sizes_[field];
    std::vector<StagedSample> samples = queues_[field]->next_delivery(
        std::clamp<std::size_t>(kDeliverySize / size, 1, kMaxSamplesPerDelivery));
    if (samples.empty()) continue;
    SampleDelivery delivery = {spec_.catalog.get(), field,
                               !spec_.as_stored.empty() && spec_.as_stored[field],
                               std::move(samples)};
    for (const StagedSample& staged : delivery.samples) {
      BatchMemory* memory = nullptr;
      std::int64_t index_in_batch = staged.position;
      if (spec_.single_batch.empty()) {
        const OpenBatch& open = batch_of(staged.position);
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
  for (const StagedSample& staged : delivery.samples) --batch_of(staged.position).missing;
  queues_[delivery.field]->finish_delivery(delivery.samples);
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

std::vector<std::size_t> BatchScheduler::memory_wanted() const {
  // A batch opens as soon as it has memory.
  if (!spec_.supplied_memory || std::ssize(open_) >= plan_.batches_ahead ||
      next_batch_ == spec_.order.share().batches) {
    return {};
  }
  std::vector<std::size_t> sizes(pools_.size());
  std::ranges::transform(pools_, sizes.begin(), &BatchMemoryPool::size);
  return sizes;
}

void BatchScheduler::supply(const std::vector<void*>& values) {
  if (!spec_.supplied_memory || values.size() != pools_.size()) {
    fail(ErrorKind::invalid_argument,
         "supply() needs an epoch that was started for it, and an address for each field");
  }
  for (std::size_t field = 0; field < pools_.size(); ++field) pools_[field].supply(values[field]);
  open_batches();
}

BatchMemoryPool::Pointer BatchScheduler::take_back(std::size_t field,
                                                   BatchMemoryPool::Pointer memory) {
  BatchMemoryPool& pool = pools_[field];
  pool.note_returned();
  if (!spec_.supplied_memory &&
      std::ssize(open_) + static_cast<std::int64_t>(pool.idle()) < plan_.batches_ahead) {
    pool.put_back(std::move(memory));
  }
  open_batches();
  return memory;
}

}  // namespace headrace::loading
