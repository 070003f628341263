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

// What a Lane keeps for each position that it knows of, and a Load for each sample.
constexpr double kPositionMemory = 80;
constexpr double kSeatMemory = 96;
constexpr double kMostSampleRequests = 256;
constexpr double kMostFilesKept = 32;
constexpr double kMostIndexesKept = 1 << 14;
constexpr double kLongestHorizon = 1 << 18;
// Without a limit of its own, a loader spends no more than this on sparing itself some decoding.
constexpr double kLargestUsualCache = 512 * kMiB;
// If fewer of the samples would come early, looking for them is not worth it.
constexpr double kFewestEarly = 0.03;

class LanePlanner {
 public:
  LanePlanner(const Catalog& catalog, const Catalog::Field& field, const Order& order)
      : field_(field),
        size_(static_cast<double>(order.share().used)),
        cell_(static_cast<double>(field.cells.largest())) {
    const std::size_t stored = field.column.stored_size();
    plan.slot_size = stored > 1024 ? round_up<std::size_t>(stored, 64) : stored;
    slot_ = {.buffers = static_cast<double>(plan.slot_size),
             .overhead = kPositionMemory + kSeatMemory + 8.0 * field.column.extents().rank() +
                         characters()};
    const auto window = static_cast<double>(order.window());
    if (cell_ == 1) return;
    if (order.kind() == Order::Kind::windowed && field.heavy) {
      held_ = window + static_cast<double>(catalog.cells().largest());
      reach_ = held_ + window;
    } else if (order.kind() == Order::Kind::ascending) {
      held_ = reach_ = static_cast<double>(field.cells.reach());
    } else if (order.kind() == Order::Kind::listed) {
      held_ = reach_ = field.appetite.decodes ? size_ : 0;
    } else if (field.appetite.decodes && size_ > 0) {
      // The chance that a given later position holds another sample of a cell, which a windowed
      // order only raises.
      chance_ = 1 / static_cast<double>(field.cells.count()) -
                1 / static_cast<double>(catalog.samples().size());
    }
    held_ = std::min(held_, size_);
    reach_ = std::min(reach_, size_);
  }

  const MemoryCost& slot() const { return slot_; }
  double characters() const {
    const double each = field_.appetite.characters;
    return each > 0 ? static_cast<double>(field_.column.values()) * (each + 48) : 0;
  }
  // What it takes to decode each chunk once, where the order allows that.
  MemoryCost whole_cells() const { return lookahead_cost(reach_, held_); }
  bool falls_short() const { return held_ > 0 && !plan.patient; }
  bool shares_chunks() const { return held_ > 0 || chance_ * size_ > 10 * kFewestEarly; }

  void allocate_whole_cells(MemoryAllocator& memory) {
    plan.patient = held_ > 0 && memory.allocate(1, whole_cells(), 0.9) == 1;
    if (plan.patient) look_ahead(reach_, held_);
  }

  // For `loads` that are under way at once.
  void allocate_lead(MemoryAllocator& memory, double loads) {
    const double count = std::min(loads * (plan.patient ? cell_ : 1), size_ - plan.slots);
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
    const auto price = [&](double horizon) { return lookahead_cost(horizon, slots_for(horizon)); };
    double horizon = std::min(held_ > 0 ? reach_ : size_, kLongestHorizon);
    while (horizon > 0 && price(horizon).total() > amount) horizon = std::floor(horizon * 0.97);
    if (held_ == 0 && chance_ * horizon < kFewestEarly) return;
    if (memory.allocate(1, price(horizon), 1) == 1) look_ahead(horizon, slots_for(horizon));
  }

  LanePlan plan;

 private:
  MemoryCost lookahead_cost(double horizon, double slots) const {
    return slots * slot_ + MemoryCost{.overhead = horizon * kPositionMemory};
  }

  void look_ahead(double horizon, double slots) {
    plan.horizon = static_cast<std::int64_t>(horizon);
    plan.early = static_cast<std::int64_t>(slots);
    plan.slots += plan.early;
  }

  const Catalog::Field& field_;
  const double size_;
  const double cell_;
  MemoryCost slot_;
  // Where a cell's samples come close together: how many are held at most, and how far apart.
  double held_ = 0;
  double reach_ = 0;
  double chance_ = 0;
};

// What one of each thing takes.
struct Prices {
  MemoryCost fixed = {.overhead = Buffer::kPoolSlack + kJobBookkeepingMemory};
  MemoryCost worker = {.overhead = kThreadMemory};
  MemoryCost request;
  MemoryCost batch;  // Not a Buffer, since it may outlive the epoch.
};

Prices prices_of(const Catalog& catalog, const Order& order, const std::vector<std::size_t>& sizes,
                 std::vector<LanePlanner>& lanes) {
  Prices prices;
  const Share& share = order.share();
  prices.fixed.overhead += static_cast<double>(catalog.memory() + 8 * Permutation::kLongestKept);
  double sample = 8;
  for (std::size_t i = 0; i < lanes.size(); ++i) {
    const Appetite& appetite = catalog.fields()[i].appetite;
    LanePlanner& lane = lanes[i];
    lane.plan.fetch_size = lane.shares_chunks() ? appetite.fetch_cell : appetite.fetch_alone;
    prices.fixed += lane.slot();
    prices.fixed.buffers += Buffer::footprint(1);
    prices.fixed.overhead +=
        appetite.fixed + appetite.object + 8 * static_cast<double>(order.window());
    // One workspace serves all fields, which may each use other buffers of it.
    prices.worker += appetite.worker;
    prices.request.buffers =
        std::max(prices.request.buffers,
                 appetite.request.buffers + static_cast<double>(lane.plan.fetch_size));
    prices.request.overhead = std::max(prices.request.overhead, appetite.request.overhead);
    sample +=
        kPositionMemory + (sizes.empty() ? 0 : static_cast<double>(sizes[i]) + lane.characters());
  }
  if (prices.request.total() > 0) prices.fixed.overhead += kTransportMemory;
  prices.batch.overhead = sample * static_cast<double>(std::min(share.batch_size, share.used));
  return prices;
}

}  // namespace

FeedPlan plan_feed(const Catalog& catalog, const Order& order,
                   const std::vector<std::size_t>& sizes, CallLimits& limits, const Call& caller) {
  const auto& fields = catalog.fields();
  std::vector<LanePlanner> lanes;
  lanes.reserve(fields.size());
  for (const Catalog::Field& field : fields) lanes.emplace_back(catalog, field, order);
  const Prices prices = prices_of(catalog, order, sizes, lanes);
  const MemoryCost minimum = prices.fixed + prices.worker + prices.request + prices.batch;
  limits.note_need(minimum.total());
  if (minimum.total() > static_cast<double>(limits.memory())) {
    limits.grow_or_refuse(prices.batch.total() > minimum.total() / 4 ? "batches" : "", caller);
  }

  // Of a budget that others share, a quarter is left to them.
  const bool own_limit = caller.options().memory.has_value();
  const auto limit = static_cast<double>(limits.memory());
  const double unpinned = limit - static_cast<double>(limits.call().budget().lasting());
  MemoryAllocator memory(std::max(minimum.total(), own_limit ? limit : 0.75 * unpinned), minimum);
  FeedPlan plan;
  const double files = static_cast<double>(os::open_file_limit()) / 8;
  const double threads = std::min<double>(limits.threads(), files);

  double workers = 1 + memory.allocate(threads - 1, prices.worker, 0.25);
  for (LanePlanner& lane : lanes) lane.allocate_whole_cells(memory);
  // The batch that the caller holds need not count, but the process stays smaller if it does.
  const double lent =
      sizes.empty() ? 0 : memory.allocate(1, prices.batch, 0.8) * prices.batch.total();
  workers += memory.allocate(threads - workers, prices.worker, 0.5);
  double requests = 0;
  if (prices.request.total() > 0) {
    requests =
        1 + memory.allocate(std::min(kMostSampleRequests, 2 * files) - 1, prices.request, 0.6);
  }

  double caches = 0;
  for (std::size_t i = 0; i < lanes.size(); ++i) {
    const Appetite& appetite = fields[i].appetite;
    lanes[i].allocate_lead(memory,
                           2 * workers + std::ceil(requests / appetite.requests_per_sample));
    const double kept = appetite.opens_files ? std::min(kMostFilesKept, files / std::ssize(lanes))
                                             : kMostIndexesKept;
    lanes[i].plan.objects += static_cast<std::size_t>(
        memory.allocate(std::min(kept, static_cast<double>(appetite.objects)) - 1,
                        {.overhead = appetite.object}, 0.2));
    caches += fields[i].heavy && !lanes[i].plan.patient ? 1 : 0;
  }
  const double ahead =
      std::clamp(std::ceil(4 * kMiB / prices.batch.total()), 3.0, std::max(16.0, 2 * workers));
  plan.ahead += static_cast<int>(memory.allocate(
      std::min(ahead, static_cast<double>(order.share().batches)) - 1, prices.batch, 0.25));

  for (const bool heavy : {false, true}) {
    const double amount = own_limit ? memory.spare() : std::min(memory.spare(), kLargestUsualCache);
    for (std::size_t i = 0; i < lanes.size(); ++i) {
      if (fields[i].heavy != heavy) continue;
      lanes[i].allocate_cache(
          memory, heavy ? amount / std::max(caches, 1.0) : amount / 8 / std::ssize(lanes));
    }
  }

  for (std::size_t i = 0; i < lanes.size(); ++i) {
    plan.lanes.push_back(lanes[i].plan);
    if (order.kind() == Order::Kind::windowed && lanes[i].falls_short()) {
      caller.warn(fmt::format(
          "a window of {} samples of '{}' takes {}, for which the memory limit of {} leaves no "
          "room, so chunks are decoded more than once. Raise it, or use a smaller window.",
          order.window(), catalog.options().fields[i].name,
          format_size(static_cast<std::uint64_t>(std::min(lanes[i].whole_cells().total(), 0x1p63))),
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
