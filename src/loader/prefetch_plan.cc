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

// Estimates of the bookkeeping: a FieldQueue's for each position that it knows, and a
// CoalescedRead's for each sample.
constexpr double kPositionMemory = 80;
constexpr double kSampleSlotMemory = 96;
// An estimate of what one string takes beyond its characters.
constexpr double kStringOverhead = 48;
// Small reads from a remote store are bound by latency, so many run at once. Each holds a
// connection.
constexpr double kMaxSampleRequests = 256;
// The limits on a field's ObjectCache. A local object holds a file descriptor, while a remote one
// holds only memory, chiefly its shard index.
constexpr double kMaxOpenFiles = 32;
constexpr double kMaxCachedIndexes = 1 << 14;
// A longer lookahead coalesces more reads, but must be drawn from the order before the first read
// starts.
constexpr double kMaxLookahead = 1 << 18;
// Without a limit of its own, a loader spends at most this much on avoiding repeated decoding.
constexpr double kMaxDefaultLookaheadMemory = 512 * kMiB;
// If a read would find fewer followers than this on average, looking ahead is not worth its cost.
constexpr double kMinEarlyFraction = 0.03;
// Slots above this size are padded to whole cache lines, which then wastes little.
constexpr std::size_t kMaxUnpaddedSlotSize = 1024;
constexpr std::size_t kSlotAlignment = 64;
// To even out slow reads, the loader fills enough batches ahead to hold this many bytes. Their
// number is at least the minimum, and at most the maximum or two for each worker.
constexpr std::size_t kBytesAhead = 4 * kMiB;
constexpr double kMinBatchesAhead = 3;
constexpr double kMaxBatchesAhead = 16;
// The search for the longest lookahead that fits shrinks it by this factor at a time.
constexpr double kLookaheadShrinkFactor = 0.97;

// The largest share of the remaining memory that each item may take, in the order of allocation. A
// larger share favours that item over all later ones. Whole chunk groups get nearly all, since
// without them chunks are decoded repeatedly.
constexpr double kFirstWorkersShare = 0.25;
constexpr double kWholeGroupsShare = 0.9;
constexpr double kCallersBatchShare = 0.8;
constexpr double kMoreWorkersShare = 0.5;
constexpr double kRequestsShare = 0.6;
constexpr double kReadSlotsShare = 0.5;
constexpr double kOpenObjectsShare = 0.2;
constexpr double kBatchesAheadShare = 0.25;

// Plans one field's slots and lookahead, from how the order spreads the samples of a chunk group.
class FieldPlanner {
 public:
  FieldPlanner(const StoreCatalog& catalog, const StoreCatalog::Field& field,
               const SampleOrder& order)
      : field_(field),
        positions_(static_cast<double>(order.share().used)),
        max_group_size_(static_cast<double>(field.chunk_groups.max_size())) {
    const std::size_t stored = field.layout.stored_size();
    plan.slot_size =
        stored > kMaxUnpaddedSlotSize ? round_up<std::size_t>(stored, kSlotAlignment) : stored;
    slot_cost_ = {.buffers = static_cast<double>(plan.slot_size),
                  .overhead = kPositionMemory + kSampleSlotMemory +
                              8.0 * field.layout.extents().rank() + string_memory()};
    const auto window = static_cast<double>(order.window());
    if (max_group_size_ == 1) return;
    if (order.kind() == SampleOrder::Kind::windowed && field.is_large) {
      held_samples_ = window + static_cast<double>(catalog.chunk_groups().max_size());
      group_span_ = held_samples_ + window;
    } else if (order.kind() == SampleOrder::Kind::ascending) {
      held_samples_ = group_span_ = static_cast<double>(field.chunk_groups.max_span());
    } else if (order.kind() == SampleOrder::Kind::listed) {
      held_samples_ = group_span_ = field.read_costs.decodes ? positions_ : 0;
    } else if (field.read_costs.decodes && positions_ > 0) {
      // This is the estimate for an exact shuffle. A windowed order only raises the probability.
      same_group_probability_ = 1 / static_cast<double>(field.chunk_groups.count()) -
                                1 / static_cast<double>(catalog.samples().size());
    }
    held_samples_ = std::min(held_samples_, positions_);
    group_span_ = std::min(group_span_, positions_);
  }

  const MemoryCost& slot_cost() const { return slot_cost_; }
  // The memory that the strings of one sample take outside its slot.
  double string_memory() const {
    const double each = field_.read_costs.string_size;
    return each > 0 ? static_cast<double>(field_.layout.values()) * (each + kStringOverhead) : 0;
  }
  // The memory that is needed to decode each chunk only once, where the order allows that.
  MemoryCost whole_groups_cost() const { return lookahead_cost(group_span_, held_samples_); }
  bool lacks_memory_for_groups() const { return held_samples_ > 0 && !plan.fits_whole_groups; }
  // Whether reads will often have more than one sample.
  bool shares_chunks() const {
    return held_samples_ > 0 || same_group_probability_ * positions_ > 10 * kMinEarlyFraction;
  }

  void allocate_whole_groups(MemoryAllocator& memory) {
    plan.fits_whole_groups =
        held_samples_ > 0 && memory.allocate(1, whole_groups_cost(), kWholeGroupsShare) == 1;
    if (plan.fits_whole_groups) set_lookahead(group_span_, held_samples_);
  }

  // Adds slots for this many concurrent reads.
  void allocate_read_slots(MemoryAllocator& memory, double reads) {
    const double count =
        std::min(reads * (plan.fits_whole_groups ? max_group_size_ : 1), positions_ - plan.slots);
    const double more = memory.allocate(count, slot_cost_, kReadSlotsShare);
    plan.slots += static_cast<std::int64_t>(more);
    if (plan.fits_whole_groups) plan.early_slots = plan.slots - 1;
  }

  // For a field whose whole chunk groups do not fit: chooses the longest lookahead that costs at
  // most `amount`, together with the early slots that it needs.
  void allocate_lookahead(MemoryAllocator& memory, double amount) {
    if (plan.fits_whole_groups) return;
    const auto slots_for = [&](double lookahead) {
      // Each read brings this many samples early, and they wait for half of the lookahead on
      // average. The last line adds a tenth to that estimate.
      const double early = same_group_probability_ * lookahead;
      if (held_samples_ > 0) return lookahead;
      if (lookahead == positions_) return lookahead * std::min(early, 1.0);
      return std::ceil(1.1 * early / (1 + early) * lookahead / 2) + 1;
    };
    const auto cost = [&](double lookahead) {
      return lookahead_cost(lookahead, slots_for(lookahead));
    };
    double lookahead = std::min(held_samples_ > 0 ? group_span_ : positions_, kMaxLookahead);
    while (lookahead > 0 && cost(lookahead).total() > amount)
      lookahead = std::floor(lookahead * kLookaheadShrinkFactor);
    if (held_samples_ == 0 && same_group_probability_ * lookahead < kMinEarlyFraction) return;
    if (memory.allocate(1, cost(lookahead), 1) == 1) set_lookahead(lookahead, slots_for(lookahead));
  }

  FieldPlan plan;

 private:
  MemoryCost lookahead_cost(double lookahead, double slots) const {
    return slots * slot_cost_ + MemoryCost{.overhead = lookahead * kPositionMemory};
  }

  void set_lookahead(double lookahead, double slots) {
    plan.lookahead = static_cast<std::int64_t>(lookahead);
    plan.early_slots = static_cast<std::int64_t>(slots);
    plan.slots += plan.early_slots;
  }

  const StoreCatalog::Field& field_;
  const double positions_;  // The number of samples that this rank loads in the epoch.
  const double max_group_size_;
  MemoryCost slot_cost_;
  // If the order keeps a chunk group's samples close together: the most samples that must be held
  // to decode each chunk once, and the most positions that a group spans. Otherwise zero.
  double held_samples_ = 0;
  double group_span_ = 0;
  // If it does not: the probability that a given later position is of the same chunk group.
  double same_group_probability_ = 0;
};

// The fixed memory of an epoch, and the cost of each worker, request and batch.
struct PrefetchMemoryCosts {
  MemoryCost fixed = {.overhead = Buffer::kPoolSlack + kJobBookkeepingMemory};
  MemoryCost worker = {.overhead = kThreadMemory};
  MemoryCost request;
  MemoryCost batch;  // Not a Buffer, since it may outlive the epoch.
};

PrefetchMemoryCosts costs_of(const StoreCatalog& catalog, const SampleOrder& order,
                             const std::vector<std::size_t>& sizes,
                             std::vector<FieldPlanner>& planners) {
  PrefetchMemoryCosts costs;
  const RankShare& share = order.share();
  costs.fixed.overhead += static_cast<double>(catalog.memory() + 8 * Permutation::kMaxTableSize);
  double sample = sizeof(std::int64_t);  // A sample's bytes in a batch, starting with its index.
  for (std::size_t i = 0; i < planners.size(); ++i) {
    const ReadMemoryCosts& read_costs = catalog.fields()[i].read_costs;
    FieldPlanner& planner = planners[i];
    planner.plan.fetch_size =
        planner.shares_chunks() ? read_costs.group_fetch_size : read_costs.sample_fetch_size;
    costs.fixed += planner.slot_cost();
    costs.fixed.buffers += Buffer::footprint(1);
    costs.fixed.overhead +=
        read_costs.fixed + read_costs.object + 8 * static_cast<double>(order.window());
    // One workspace serves all fields, which may each use other buffers of it.
    costs.worker += read_costs.worker;
    costs.request.buffers =
        std::max(costs.request.buffers,
                 read_costs.request.buffers + static_cast<double>(planner.plan.fetch_size));
    costs.request.overhead = std::max(costs.request.overhead, read_costs.request.overhead);
    sample += kPositionMemory +
              (sizes.empty() ? 0 : static_cast<double>(sizes[i]) + planner.string_memory());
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
  std::vector<FieldPlanner> planners;
  planners.reserve(fields.size());
  for (const StoreCatalog::Field& field : fields) planners.emplace_back(catalog, field, order);
  const PrefetchMemoryCosts costs = costs_of(catalog, order, sizes, planners);
  const MemoryCost minimum = costs.fixed + costs.worker + costs.request + costs.batch;
  limits.note_need(minimum.total());
  if (minimum.total() > static_cast<double>(limits.memory())) {
    limits.grow_or_refuse(costs.batch.total() > minimum.total() / 4 ? "batches" : "", caller);
  }

  // If the budget is shared with other calls, a quarter is left for them.
  const bool own_limit = caller.options().memory.has_value();
  const auto limit = static_cast<double>(limits.memory());
  const double unpinned = limit - static_cast<double>(limits.call().budget().pinned());
  MemoryAllocator memory(std::max(minimum.total(), own_limit ? limit : 0.75 * unpinned), minimum);
  PrefetchPlan plan;
  // The process needs most of its file descriptors for other things.
  const double files = static_cast<double>(os::open_file_limit()) / 8;
  const double threads = std::min<double>(limits.threads(), files);

  double workers = 1 + memory.allocate(threads - 1, costs.worker, kFirstWorkersShare);
  for (FieldPlanner& planner : planners) planner.allocate_whole_groups(memory);
  // The batch that the caller holds does not count against the limit, and is not reserved. Leaving
  // memory for it keeps the process smaller.
  const double lent =
      sizes.empty() ? 0 : memory.allocate(1, costs.batch, kCallersBatchShare) * costs.batch.total();
  workers += memory.allocate(threads - workers, costs.worker, kMoreWorkersShare);
  double requests = 0;
  if (costs.request.total() > 0) {
    requests = 1 + memory.allocate(std::min(kMaxSampleRequests, 2 * files) - 1, costs.request,
                                   kRequestsShare);
  }

  double large_fields_sharing = 0;
  for (std::size_t i = 0; i < planners.size(); ++i) {
    const ReadMemoryCosts& read_costs = fields[i].read_costs;
    planners[i].allocate_read_slots(
        memory, 2 * workers + std::ceil(requests / read_costs.requests_per_sample));
    const double max_open_objects = read_costs.opens_files
                                        ? std::min(kMaxOpenFiles, files / std::ssize(planners))
                                        : kMaxCachedIndexes;
    planners[i].plan.open_objects += static_cast<std::size_t>(
        memory.allocate(std::min(max_open_objects, static_cast<double>(read_costs.objects)) - 1,
                        {.overhead = read_costs.object}, kOpenObjectsShare));
    large_fields_sharing += fields[i].is_large && !planners[i].plan.fits_whole_groups ? 1 : 0;
  }
  const double batches_ahead =
      std::clamp(std::ceil(kBytesAhead / costs.batch.total()), kMinBatchesAhead,
                 std::max(kMaxBatchesAhead, 2 * workers));
  plan.batches_ahead += static_cast<int>(
      memory.allocate(std::min(batches_ahead, static_cast<double>(order.share().batches)) - 1,
                      costs.batch, kBatchesAheadShare));

  // Small fields, such as labels, come first, and share an eighth of the memory for lookahead. The
  // large fields share what is left.
  for (const bool is_large : {false, true}) {
    const double amount =
        own_limit ? memory.spare() : std::min(memory.spare(), kMaxDefaultLookaheadMemory);
    for (std::size_t i = 0; i < planners.size(); ++i) {
      if (fields[i].is_large != is_large) continue;
      planners[i].allocate_lookahead(memory, is_large ? amount / std::max(large_fields_sharing, 1.0)
                                                      : amount / 8 / std::ssize(planners));
    }
  }

  for (std::size_t i = 0; i < planners.size(); ++i) {
    plan.fields.push_back(planners[i].plan);
    if (order.kind() == SampleOrder::Kind::windowed && planners[i].lacks_memory_for_groups()) {
      caller.warn(fmt::format(
          "a window of {} samples of '{}' takes {}, for which the memory limit of {} leaves no "
          "room, so chunks are decoded more than once. Raise it, or use a smaller window.",
          order.window(), catalog.options().fields[i].name,
          format_size(static_cast<std::uint64_t>(
              std::min(planners[i].whole_groups_cost().total(), 0x1p63))),
          format_size(limits.memory())));
    }
  }
  plan.workers = static_cast<int>(workers);
  plan.requests_limited_by_memory =
      requests > 0 && requests < std::min(kMaxSampleRequests, 2 * files) / 2;
  plan.requests = static_cast<int>(requests);
  plan.memory = static_cast<std::uint64_t>(memory.allocated().total() - lent);
  plan.overhead = static_cast<std::uint64_t>(memory.allocated().overhead - lent);
  return plan;
}

}  // namespace headrace::loading
