#include "loader/field_planner.h"

#include <cmath>
#include <unordered_map>
#include <unordered_set>

#include "loader/belady_cache.h"

namespace headrace::loading {
namespace {

// An estimate of a CoalescedRead's bookkeeping for each sample.
constexpr double kSampleSlotMemory = 96;
// An estimate of what one string takes beyond its characters.
constexpr double kStringOverhead = 48;
// A longer lookahead coalesces more reads, but must be drawn from the order before the first read
// starts.
constexpr double kMaxLookahead = 1 << 18;
// How much of an order is examined for the plan, in positions or in uses of cells. That takes a few
// milliseconds, and a few MiB.
constexpr std::int64_t kMaxExamined = 1 << 15;
// If a read would find fewer followers than this on average, looking ahead is not worth its cost.
constexpr double kMinEarlyFraction = 0.03;
// Slots above this size are padded to whole cache lines, which then wastes little.
constexpr std::size_t kMaxUnpaddedSlotSize = 1024;
constexpr std::size_t kSlotAlignment = 64;
// The search for the longest lookahead that fits shrinks it by this factor at a time.
constexpr double kLookaheadShrinkFactor = 0.97;
// Cells cost a copy of each whole chunk, so they must bring the decoding down to this fraction.
constexpr double kMaxCellDecoding = 0.9;

// The largest share of the remaining memory that each item may take. Whole chunk groups get nearly
// all, since without them chunks are decoded repeatedly.
constexpr double kWholeGroupsShare = 0.9;
constexpr double kReadSlotsShare = 0.5;
// Slots for more reads than the requests can serve, so that one slow reply does not leave them
// idle.
constexpr double kReadsPerRequest = 1.5;
// The share of the memory for cells that goes to knowing their next uses.
constexpr double kCellHorizonShare = 0.1;

std::size_t slot_size_for(std::size_t size) {
  return size > kMaxUnpaddedSlotSize ? round_up(size, kSlotAlignment) : size;
}

}  // namespace

FieldPlanner::FieldPlanner(const StoreCatalog& catalog, const StoreCatalog::Field& field,
                           const SampleOrder& order, std::int64_t first, Call& call)
    : catalog_(catalog),
      field_(field),
      order_(order),
      first_(first),
      call_(call),
      positions_(static_cast<double>(order.share().used - first)),
      max_group_size_(static_cast<double>(field.chunk_groups.max_size())) {
  plan.slot_size = slot_size_for(field.layout.stored_size());
  slot_cost_ = {.buffers = static_cast<double>(plan.slot_size),
                .overhead = kPositionMemory + kSampleSlotMemory +
                            8.0 * field.layout.extents().rank() + string_memory()};
  const auto window = static_cast<double>(order.window());
  if (max_group_size_ == 1 || positions_ == 0) return;
  if (order.kind() == SampleOrder::Kind::windowed && field.is_large) {
    held_samples_ = window + static_cast<double>(catalog.chunk_groups().max_size());
    group_span_ = held_samples_ + window;
  } else if (order.kind() == SampleOrder::Kind::ascending) {
    held_samples_ = group_span_ = static_cast<double>(field.chunk_groups.max_span());
  } else if (field.read_costs.decodes && order.kind() == SampleOrder::Kind::other) {
    measure_groups();
  } else if (field.read_costs.decodes) {
    // This is the estimate for an exact shuffle. A windowed order only raises the probability.
    same_group_probability_ = 1 / static_cast<double>(field.chunk_groups.count()) -
                              1 / static_cast<double>(catalog.samples().size());
  }
  held_samples_ = std::min(held_samples_, positions_);
  group_span_ = std::min(group_span_, positions_);
}

void FieldPlanner::measure_groups() {
  struct Seen {
    std::int32_t first;
    std::int32_t count;
  };
  const auto examined = static_cast<std::int32_t>(std::min<double>(positions_, kMaxExamined));
  std::unordered_map<std::int64_t, Seen> groups;
  SampleOrder::Cursor cursor(order_, first_, call_);
  double pairs = 0;
  std::int32_t span = 0;
  for (std::int32_t i = 0; i < examined; ++i) {
    const std::int64_t group = field_.chunk_groups.first_sample_of(cursor.next());
    Seen& seen = groups.try_emplace(group, Seen{i, 0}).first->second;
    pairs += seen.count++;
    span = std::max(span, i - seen.first);
  }
  if (pairs == 0) return;
  same_group_probability_ = 2 * pairs / examined / (examined - 1);
  // A span that fills most of what was examined probably goes on beyond it.
  if (examined == positions_ || span < examined / 2) held_samples_ = group_span_ = span + 1;
}

double FieldPlanner::string_memory() const {
  const double each = field_.read_costs.string_size;
  return each > 0 ? static_cast<double>(field_.layout.values()) * (each + kStringOverhead) : 0;
}

std::size_t FieldPlanner::fetch_size() const {
  const ReadMemoryCosts& costs = field_.read_costs;
  if (plan.holds_cells) return costs.chunk_fetch_size;
  const bool shares_chunks =
      held_samples_ > 0 || same_group_probability_ * positions_ > 10 * kMinEarlyFraction;
  return shares_chunks ? costs.group_fetch_size : costs.sample_fetch_size;
}

double FieldPlanner::cell_size() const {
  return static_cast<double>(field_.cells->max_extents().product()) *
         static_cast<double>(field_.layout.stored_type().size);
}

double FieldPlanner::cells_per_group(const ChunkGroups& groups) const {
  double most = 1;
  for (std::size_t store = 0; store < catalog_.samples().stores(); ++store) {
    if (catalog_.samples().counts(store).product() == 0) continue;
    Dims last = groups.extents(store);
    for (std::int64_t& position : last) --position;
    most = std::max(
        most, static_cast<double>(field_.cells->max_cells_in(field_.layout.box(store, last).hi)));
  }
  return most;
}

double FieldPlanner::mixed_cells_memory() const {
  const bool windowed = order_.kind() == SampleOrder::Kind::windowed;
  const ChunkGroups& groups = windowed ? catalog_.chunk_groups() : field_.chunk_groups;
  const auto in_window = static_cast<double>(ceil_div(order_.window(), groups.max_size()));
  return (in_window + 2) * cells_per_group(groups) * cell_size() / (1 - kCellHorizonShare);
}

FieldPlanner::CellUses FieldPlanner::simulate_cells(double slots, double horizon) const {
  BeladyCache cache(static_cast<std::size_t>(slots));
  std::unordered_set<std::int64_t> distinct;
  const SampleIndex& samples = catalog_.samples();
  SampleOrder::Cursor cursor(order_, first_, call_);
  CellUses found;
  for (; found.positions < std::min(positions_, horizon) && cache.pending() < kMaxExamined;
       ++found.positions) {
    const std::int64_t sample = cursor.next();
    const std::size_t store = samples.store_of(sample);
    field_.cells->for_each_cell(store, field_.layout.box(store, samples.position(store, sample)),
                                [&](std::int64_t cell) { cache.announce(cell); });
  }
  for (; cache.pending() > 0; ++found.uses) {
    const BeladyCache::Use use = *cache.acquire();
    cache.release(use.slot);
    found.misses += use.is_miss ? 1 : 0;
    distinct.insert(use.item);
  }
  found.distinct = static_cast<double>(distinct.size());
  return found;
}

double FieldPlanner::cells_decoded_with_sample_slots(double slots, double cells_per_sample) const {
  const double followers = same_group_probability_ > 0
                               ? same_group_probability_ * std::min(2 * slots, positions_)
                               : slots - 1;
  const double samples_per_read = std::clamp(1 + followers, 1.0, max_group_size_);
  return std::min(cells_per_sample * field_.read_costs.decoded_fraction,
                  cells_per_group(field_.chunk_groups) / samples_per_read);
}

void FieldPlanner::allocate_cells(MemoryAllocator& memory, double amount) {
  if (!field_.cells || positions_ == 0) return;
  const auto per_sample = static_cast<double>(field_.cells->max_cells_in(field_.layout.extents()));
  const MemoryCost position = {.overhead =
                                   kPositionMemory + per_sample * BeladyCache::kMemoryPerEntry};
  const MemoryCost cell = {.buffers = cell_size() + kSlotAlignment,
                           .overhead = 2 * BeladyCache::kMemoryPerEntry};
  // Each position of an open batch is known too.
  const auto batch = std::min(static_cast<double>(order_.share().batch_size), positions_);
  const double horizon = std::floor(std::min(
      {positions_, kMaxLookahead / per_sample, kCellHorizonShare * amount / position.total()}));
  const MemoryCost known = (horizon + 2 * batch) * position;
  const auto all = std::min(static_cast<double>(field_.cells->count()), positions_ * per_sample);
  const double slots = std::min(std::floor((amount - known.total()) / cell.total()), all);
  if (horizon < 2 || slots < std::min(per_sample, all)) return;

  const CellUses found = simulate_cells(slots, horizon);
  const double with_samples =
      found.positions *
      cells_decoded_with_sample_slots(amount / slot_cost_.total(), found.uses / found.positions);
  decodes_per_chunk_ = std::min(with_samples, found.misses) / found.distinct;
  if (found.misses > kMaxCellDecoding * with_samples ||
      memory.allocate(1, known + slots * cell) == 0) {
    return;
  }
  plan.holds_cells = true;
  plan.slots = static_cast<std::int64_t>(slots);
  plan.slot_size = slot_size_for(static_cast<std::size_t>(cell_size()));
  plan.horizon = static_cast<std::int64_t>(horizon);
}

void FieldPlanner::allocate_whole_groups(MemoryAllocator& memory) {
  plan.fits_whole_groups = held_samples_ > 0 && !plan.holds_cells &&
                           memory.allocate(1, whole_groups_cost(), kWholeGroupsShare) == 1;
  if (plan.fits_whole_groups) set_lookahead(group_span_, held_samples_);
}

void FieldPlanner::allocate_read_slots(MemoryAllocator& memory, double workers, double requests) {
  if (plan.holds_cells) {
    plan.early_slots = static_cast<std::int64_t>(2 * workers + requests);
    return;
  }
  const double reads =
      2 * workers + std::ceil(kReadsPerRequest * requests / field_.read_costs.requests_per_sample);
  const double count =
      std::min(reads * (plan.fits_whole_groups ? max_group_size_ : 1), positions_ - plan.slots);
  plan.slots += static_cast<std::int64_t>(memory.allocate(count, slot_cost_, kReadSlotsShare));
  if (plan.fits_whole_groups) plan.early_slots = plan.slots - 1;
}

void FieldPlanner::allocate_horizon(MemoryAllocator& memory, double amount) {
  if (plan.holds_cells || plan.fits_whole_groups || max_group_size_ == 1) return;
  plan.horizon = static_cast<std::int64_t>(
      memory.allocate(std::min({positions_, kMaxLookahead, amount / kPositionMemory}),
                      {.overhead = kPositionMemory}));
}

void FieldPlanner::allocate_lookahead(MemoryAllocator& memory, double amount) {
  if (plan.fits_whole_groups && field_.read_costs.remote) {
    // The first batch of a window needs most of its chunks, so they are fetched during the one
    // before.
    const double wanted = std::min({static_cast<double>(order_.window()), positions_ - plan.slots,
                                    amount / slot_cost_.total()});
    plan.slots += static_cast<std::int64_t>(memory.allocate(wanted, slot_cost_));
    plan.early_slots = plan.slots - 1;
  }
  if (plan.fits_whole_groups || plan.holds_cells) return;
  const bool is_scattered = same_group_probability_ > 0;
  const auto slots_for = [&](double lookahead) {
    // Each read brings this many samples early, and they wait for half of the lookahead on
    // average. The last line adds a tenth to that estimate.
    const double early = same_group_probability_ * lookahead;
    if (!is_scattered) return lookahead;
    if (lookahead == positions_) return lookahead * std::min(early, 1.0);
    return std::ceil(1.1 * early / (1 + early) * lookahead / 2) + 1;
  };
  const auto cost = [&](double lookahead) {
    return lookahead_cost(lookahead, slots_for(lookahead));
  };
  double lookahead = std::min(is_scattered ? positions_ : group_span_, kMaxLookahead);
  while (lookahead > 0 && cost(lookahead).total() > amount)
    lookahead = std::floor(lookahead * kLookaheadShrinkFactor);
  if (held_samples_ == 0 && same_group_probability_ * lookahead < kMinEarlyFraction) return;
  if (memory.allocate(1, cost(lookahead), 1) == 1) set_lookahead(lookahead, slots_for(lookahead));
}

MemoryCost FieldPlanner::lookahead_cost(double lookahead, double slots) const {
  return slots * slot_cost_ + MemoryCost{.overhead = lookahead * kPositionMemory};
}

void FieldPlanner::set_lookahead(double lookahead, double slots) {
  plan.lookahead = static_cast<std::int64_t>(lookahead);
  plan.horizon = std::max(plan.horizon, plan.lookahead);
  plan.early_slots = static_cast<std::int64_t>(slots);
  plan.slots += plan.early_slots;
}

}  // namespace headrace::loading
