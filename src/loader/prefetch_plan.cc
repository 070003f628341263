#include "loader/prefetch_plan.h"

#include <cmath>
#include <numeric>

#include "base/os/os.h"
#include "headrace/text.h"
#include "plan/memory_allocator.h"
#include "runtime/budget.h"
#include "runtime/memory_costs.h"

namespace headrace::loading {
namespace {

// What a FieldQueue keeps for each position that it knows of, and a CoalescedRead for each sample.
constexpr double kPositionMemory = 80;
constexpr double kSlotRefMemory = 96;
constexpr double kMostSampleRequests = 256;
constexpr double kMostFilesKept = 32;
constexpr double kMostIndexesKept = 1 << 14;
constexpr double kLongestHorizon = 1 << 18;
// Without a limit of its own, a loader spends no more than this on sparing itself some decoding.
constexpr double kLargestUsualCache = 512 * kMiB;
// If fewer of the samples would come early, looking for them is not worth it.
constexpr double kFewestEarly = 0.03;

class FieldPlanner {
 public:
  FieldPlanner(const StoreCatalog& catalog, const StoreCatalog::Field& field,
               const SampleOrder& order)
      : field_(field),
        size_(static_cast<double>(order.share().used)),
        chunk_group_(static_cast<double>(field.chunk_groups.largest())) {
    const std::size_t stored = field.column.stored_size();
    plan.slot_size = stored > 1024 ? round_up<std::size_t>(stored, 64) : stored;
    slot_ = {.buffers = static_cast<double>(plan.slot_size),
             .overhead = kPositionMemory + kSlotRefMemory + 8.0 * field.column.extents().rank() +
                         characters()};
    const auto window = static_cast<double>(order.window());
    if (chunk_group_ == 1) return;
    if (order.kind() == SampleOrder::Kind::windowed && field.heavy) {
      held_ = window + static_cast<double>(catalog.chunk_groups().largest());
      reach_ = held_ + window;
    } else if (order.kind() == SampleOrder::Kind::ascending) {
      held_ = reach_ = static_cast<double>(field.chunk_groups.reach());
    } else if (order.kind() == SampleOrder::Kind::listed) {
      held_ = reach_ = field.read_costs.decodes ? size_ : 0;
    } else if (field.read_costs.decodes && size_ > 0) {
      // The chance that a given later position holds another sample of a chunk group, which a
      // windowed order only raises.
      chance_ = 1 / static_cast<double>(field.chunk_groups.count()) -
                1 / static_cast<double>(catalog.samples().size());
    }
    held_ = std::min(held_, size_);
    reach_ = std::min(reach_, size_);
  }

  const MemoryCost& slot() const { return slot_; }
  double characters() const {
    const double each = field_.read_costs.characters;
    return each > 0 ? static_cast<double>(field_.column.values()) * (each + 48) : 0;
  }
  // What it takes to decode each chunk once, where the order allows that.
  MemoryCost whole_chunk_groups() const { return lookahead_cost(reach_, held_); }
  bool falls_short() const { return held_ > 0 && !plan.patient; }
  bool shares_chunks() const { return held_ > 0 || chance_ * size_ > 10 * kFewestEarly; }

  void allocate_whole_chunk_groups(MemoryAllocator& memory) {
    plan.patient = held_ > 0 && memory.allocate(1, whole_chunk_groups(), 0.9) == 1;
    if (plan.patient) look_ahead(reach_, held_);
  }

  // For `loads` that are under way at once.
  void allocate_lead(MemoryAllocator& memory, double loads) {
    const double count = std::min(loads * (plan.patient ? chunk_group_ : 1), size_ - plan.slots);
    const double more = memory.allocate(count, slot_, 0.5);
    plan.slots += static_cast<std::int64_t>(more);
    if (plan.patient) plan.early = plan.slots - 1;
  }

  void allocate_cache(MemoryAllocator& memory, double amount) {
    if (plan.patient) return;
    const auto slots_for = [&](double horizon) {
      // Each load brings this many samples early, and they wait for half the horizon on average.
      const double early = chance_ * horizon;
      if (held_ > 0 || horizon == size_) return horizon * (held_ > 0 ? 1 : std::min(early, 1.0));
      return std::ceil(1.1 * early / (1 + early) * horizon / 2) + 1;
    };
    const auto cost = [&](double horizon) { return lookahead_cost(horizon, slots_for(horizon)); };
    double horizon = std::min(held_ > 0 ? reach_ : size_, kLongestHorizon);
    while (horizon > 0 && cost(horizon).total() > amount) horizon = std::floor(horizon * 0.97);
    if (held_ == 0 && chance_ * horizon < kFewestEarly) return;
    if (memory.allocate(1, cost(horizon), 1) == 1) look_ahead(horizon, slots_for(horizon));
  }

  FieldPlan plan;

 private:
  MemoryCost lookahead_cost(double horizon, double slots) const {
    return slots * slot_ + MemoryCost{.overhead = horizon * kPositionMemory};
  }

  void look_ahead(double horizon, double slots) {
    plan.horizon = static_cast<std::int64_t>(horizon);
    plan.early = static_cast<std::int64_t>(slots);
    plan.slots += plan.early;
  }

  const StoreCatalog::Field& field_;
  const double size_;
  const double chunk_group_;
  MemoryCost slot_;
  // Where a chunk group's samples come close together: how many are held at most, and how far
  // apart.
  double held_ = 0;
  double reach_ = 0;
  double chance_ = 0;
};

// What one of each thing takes.
struct UnitCosts {
  MemoryCost fixed = {.overhead = Buffer::kPoolSlack + kJobBookkeepingMemory};
  MemoryCost worker = {.overhead = kThreadMemory};
  MemoryCost request;
  MemoryCost batch;  // Not a Buffer, since it may outlive the epoch.
};

UnitCosts costs_of(const StoreCatalog& catalog, const SampleOrder& order,
                   const std::vector<std::size_t>& sizes, std::vector<FieldPlanner>& queues) {
  UnitCosts costs;
  const EpochShare& share = order.share();
  costs.fixed.overhead += static_cast<double>(catalog.memory() + 8 * Permutation::kLongestKept);
  double sample = 8;
  for (std::size_t i = 0; i < queues.size(); ++i) {
    const ReadCosts& read_costs = catalog.fields()[i].read_costs;
    FieldPlanner& queue = queues[i];
    queue.plan.fetch_size =
        queue.shares_chunks() ? read_costs.fetch_chunk_group : read_costs.fetch_alone;
    costs.fixed += queue.slot();
    costs.fixed.buffers += Buffer::footprint(1);
    costs.fixed.overhead +=
        read_costs.fixed + read_costs.object + 8 * static_cast<double>(order.window());
    // One workspace serves all fields, which may each use other buffers of it.
    costs.worker += read_costs.worker;
    costs.request.buffers =
        std::max(costs.request.buffers,
                 read_costs.request.buffers + static_cast<double>(queue.plan.fetch_size));
    costs.request.overhead = std::max(costs.request.overhead, read_costs.request.overhead);
    sample +=
        kPositionMemory + (sizes.empty() ? 0 : static_cast<double>(sizes[i]) + queue.characters());
  }
  if (costs.request.total() > 0) costs.fixed.overhead += kTransportMemory;
  costs.batch.overhead = sample * static_cast<double>(std::min(share.batch_size, share.used));
  return costs;
}

}  // namespace

PrefetchPlan plan_prefetch(const StoreCatalog& catalog, const SampleOrder& order,
                           const std::vector<std::size_t>& sizes, CallLimits& limits,
                           const Call& caller) {
  const auto& fields = catalog.fields();
  std::vector<FieldPlanner> queues;
  queues.reserve(fields.size());
  for (const StoreCatalog::Field& field : fields) queues.emplace_back(catalog, field, order);
  const UnitCosts costs = costs_of(catalog, order, sizes, queues);
  const MemoryCost minimum = costs.fixed + costs.worker + costs.request + costs.batch;
  limits.note_need(minimum.total());
  if (minimum.total() > static_cast<double>(limits.memory())) {
    limits.grow_or_refuse(costs.batch.total() > minimum.total() / 4 ? "batches" : "", caller);
  }

  // Of a budget that others share, a quarter is left to them.
  const bool own_limit = caller.options().memory.has_value();
  const auto limit = static_cast<double>(limits.memory());
  const double unpinned = limit - static_cast<double>(limits.call().budget().pinned());
  MemoryAllocator memory(std::max(minimum.total(), own_limit ? limit : 0.75 * unpinned), minimum);
  PrefetchPlan plan;
  const double files = static_cast<double>(os::open_file_limit()) / 8;
  const double threads = std::min<double>(limits.threads(), files);

  double workers = 1 + memory.allocate(threads - 1, costs.worker, 0.25);
  for (FieldPlanner& queue : queues) queue.allocate_whole_chunk_groups(memory);
  // The batch that the caller holds need not count, but the process stays smaller if it does.
  const double lent =
      sizes.empty() ? 0 : memory.allocate(1, costs.batch, 0.8) * costs.batch.total();
  workers += memory.allocate(threads - workers, costs.worker, 0.5);
  double requests = 0;
  if (costs.request.total() > 0) {
    requests =
        1 + memory.allocate(std::min(kMostSampleRequests, 2 * files) - 1, costs.request, 0.6);
  }

  double caches = 0;
  for (std::size_t i = 0; i < queues.size(); ++i) {
    const ReadCosts& read_costs = fields[i].read_costs;
    queues[i].allocate_lead(memory,
                            2 * workers + std::ceil(requests / read_costs.requests_per_sample));
    const double kept = read_costs.opens_files
                            ? std::min(kMostFilesKept, files / std::ssize(queues))
                            : kMostIndexesKept;
    queues[i].plan.objects += static_cast<std::size_t>(
        memory.allocate(std::min(kept, static_cast<double>(read_costs.objects)) - 1,
                        {.overhead = read_costs.object}, 0.2));
    caches += fields[i].heavy && !queues[i].plan.patient ? 1 : 0;
  }
  const double ahead =
      std::clamp(std::ceil(4 * kMiB / costs.batch.total()), 3.0, std::max(16.0, 2 * workers));
  plan.ahead += static_cast<int>(memory.allocate(
      std::min(ahead, static_cast<double>(order.share().batches)) - 1, costs.batch, 0.25));

  for (const bool heavy : {false, true}) {
    const double amount = own_limit ? memory.spare() : std::min(memory.spare(), kLargestUsualCache);
    for (std::size_t i = 0; i < queues.size(); ++i) {
      if (fields[i].heavy != heavy) continue;
      queues[i].allocate_cache(
          memory, heavy ? amount / std::max(caches, 1.0) : amount / 8 / std::ssize(queues));
    }
  }

  for (std::size_t i = 0; i < queues.size(); ++i) {
    plan.queues.push_back(queues[i].plan);
    if (order.kind() == SampleOrder::Kind::windowed && queues[i].falls_short()) {
      caller.warn(fmt::format(
          "a window of {} samples of '{}' takes {}, for which the memory limit of {} leaves no "
          "room, so chunks are decoded more than once. Raise it, or use a smaller window.",
          order.window(), catalog.options().fields[i].name,
          format_size(
              static_cast<std::uint64_t>(std::min(queues[i].whole_chunk_groups().total(), 0x1p63))),
          format_size(limits.memory())));
    }
  }
  plan.workers = static_cast<int>(workers);
  plan.few_requests = requests > 0 && requests < std::min(kMostSampleRequests, 2 * files) / 2;
  plan.requests = static_cast<int>(requests);
  plan.memory = static_cast<std::uint64_t>(memory.allocated().total() - lent);
  plan.overhead = static_cast<std::uint64_t>(memory.allocated().overhead - lent);
  return plan;
}

}  // namespace headrace::loading
