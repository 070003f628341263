#include "ops/load/feed_plan.h"

#include <cmath>
#include <numeric>

#include "base/os.h"
#include "headrace/text.h"
#include "plan/staffing.h"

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

// Memory that is handed out in turn.
class Purse {
 public:
  explicit Purse(double amount) : left_(amount) {}
  double left() const { return left_; }
  // As many as `share` of what is left pays for.
  double buy(double count, double price, double share) {
    count = std::max(0.0, std::floor(std::min(count, left_ * share / std::max(price, 1.0))));
    left_ -= count * price;
    return count;
  }

 private:
  double left_;
};

class LanePlanner {
 public:
  LanePlanner(const Catalog& catalog, const Catalog::Field& field, const Order& order)
      : field_(field),
        size_(static_cast<double>(order.share().used)),
        cell_(static_cast<double>(field.cells.largest())) {
    const std::size_t stored = field.column.stored_size();
    plan.slot_size = stored > 1024 ? round_up<std::size_t>(stored, 64) : stored;
    slot_ = static_cast<double>(plan.slot_size) + kPositionMemory + kSeatMemory +
            8.0 * field.column.extents().rank() + characters();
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

  double slot() const { return slot_; }
  double characters() const {
    const double each = field_.appetite.characters;
    return each > 0 ? static_cast<double>(field_.column.values()) * (each + 48) : 0;
  }
  // What it takes to decode each chunk once, where the order allows that.
  double whole_cells() const { return held_ * slot_ + reach_ * kPositionMemory; }
  bool falls_short() const { return held_ > 0 && !plan.patient; }
  bool shares_chunks() const { return held_ > 0 || chance_ * size_ > 10 * kFewestEarly; }

  void buy_whole_cells(Purse& purse) {
    plan.patient = held_ > 0 && purse.buy(1, whole_cells(), 0.9) == 1;
    if (plan.patient) look_ahead(reach_, held_);
  }

  // For `loads` that are under way at once.
  void buy_lead(Purse& purse, double loads) {
    const double count = std::min(loads * (plan.patient ? cell_ : 1), size_ - plan.slots);
    const double bought = purse.buy(count, slot_, 0.5);
    plan.slots += static_cast<std::int64_t>(bought);
    if (plan.patient) plan.early = plan.slots - 1;
  }

  void buy_cache(Purse& purse, double amount) {
    if (plan.patient) return;
    const auto slots_for = [&](double horizon) {
      // Each load brings this many samples early, and they wait for half the horizon on average.
      const double early = chance_ * horizon;
      if (held_ > 0 || horizon == size_) return horizon * (held_ > 0 ? 1 : std::min(early, 1.0));
      return std::ceil(1.1 * early / (1 + early) * horizon / 2) + 1;
    };
    const auto price = [&](double horizon) {
      return slots_for(horizon) * slot_ + horizon * kPositionMemory;
    };
    double horizon = std::min(held_ > 0 ? reach_ : size_, kLongestHorizon);
    while (horizon > 0 && price(horizon) > amount) horizon = std::floor(horizon * 0.97);
    if (held_ == 0 && chance_ * horizon < kFewestEarly) return;
    if (purse.buy(1, price(horizon), 1) == 1) look_ahead(horizon, slots_for(horizon));
  }

  LanePlan plan;

 private:
  void look_ahead(double horizon, double slots) {
    plan.horizon = static_cast<std::int64_t>(horizon);
    plan.early = static_cast<std::int64_t>(slots);
    plan.slots += plan.early;
  }

  const Catalog::Field& field_;
  const double size_;
  const double cell_;
  double slot_;
  // Where a cell's samples come close together: how many are held at most, and how far apart.
  double held_ = 0;
  double reach_ = 0;
  double chance_ = 0;
};

// What one of each thing takes.
struct Prices {
  double fixed = Buffer::kPoolSlack + 256 * kKiB;
  Demand::Kind worker = {.overhead = kThreadMemory};
  Demand::Kind request;
  double batch = 0;
};

Prices prices_of(const Catalog& catalog, const Order& order, const std::vector<std::size_t>& sizes,
                 std::vector<LanePlanner>& lanes) {
  Prices prices;
  const Share& share = order.share();
  prices.fixed += static_cast<double>(catalog.memory() + 8 * Permutation::kLongestKept);
  double sample = 8;
  for (std::size_t i = 0; i < lanes.size(); ++i) {
    const Appetite& appetite = catalog.fields()[i].appetite;
    LanePlanner& lane = lanes[i];
    lane.plan.fetch_size = lane.shares_chunks() ? appetite.fetch_cell : appetite.fetch_alone;
    prices.fixed += appetite.fixed + appetite.object + lane.slot() +
                    8 * static_cast<double>(order.window()) + Buffer::footprint(1);
    // One workspace serves all fields, which may each use other buffers of it.
    prices.worker.buffers += appetite.worker_buffers;
    prices.worker.overhead += appetite.worker_overhead;
    prices.request.buffers =
        std::max(prices.request.buffers,
                 appetite.request_buffers + static_cast<double>(lane.plan.fetch_size));
    prices.request.overhead = std::max(prices.request.overhead, appetite.request_overhead);
    sample +=
        kPositionMemory + (sizes.empty() ? 0 : static_cast<double>(sizes[i]) + lane.characters());
  }
  if (prices.request.size() > 0) prices.fixed += Store::kTransportMemory;
  prices.batch = sample * static_cast<double>(std::min(share.batch_size, share.used));
  return prices;
}

// The limit, which grows if nobody set it.
std::uint64_t limit_for(double least, const Prices& prices, const Ration& ration,
                        const Call& caller) {
  if (least <= static_cast<double>(ration.limit())) return ration.limit();
  const double mebibytes = std::ceil(least / kMiB);
  if (caller.options().memory || settings().memory_was_set ||
      least > static_cast<double>(os::usable_memory())) {
    fail(ErrorKind::memory,
         "this loader needs at least {:.0f} MiB, and the memory limit is {}. Raise it{}.",
         mebibytes, format_size(ration.limit()),
         prices.batch > least / 4 ? ", or use smaller batches" : "");
  }
  caller.warn(
      fmt::format("this loader needs {:.0f} MiB of memory, more than the default limit of {}",
                  mebibytes, format_size(ration.limit())));
  return static_cast<std::uint64_t>(mebibytes) * kMiB;
}

}  // namespace

FeedPlan plan_feed(const Catalog& catalog, const Order& order,
                   const std::vector<std::size_t>& sizes, Ration& ration, const Call& caller) {
  const auto& fields = catalog.fields();
  std::vector<LanePlanner> lanes;
  lanes.reserve(fields.size());
  for (const Catalog::Field& field : fields) lanes.emplace_back(catalog, field, order);
  const Prices prices = prices_of(catalog, order, sizes, lanes);
  const double least = prices.fixed + prices.worker.size() + prices.request.size() + prices.batch;
  FeedPlan plan = {.limit = limit_for(least, prices, ration, caller)};

  // Of a budget that others share, some is left to them.
  const bool own_limit = caller.options().memory.has_value();
  const auto limit = static_cast<double>(plan.limit);
  const double usable = std::max(
      least, own_limit ? limit : 0.75 * (limit - static_cast<double>(ration.budget().lasting())));
  Purse purse(usable - least);
  const double files = static_cast<double>(os::open_file_limit()) / 8;
  const double threads =
      std::min<double>(caller.options().threads.value_or(settings().threads), files);

  double workers = 1 + purse.buy(threads - 1, prices.worker.size(), 0.25);
  for (LanePlanner& lane : lanes) lane.buy_whole_cells(purse);
  // The batch that the caller holds need not count, but the process stays smaller if it does.
  const double lent = sizes.empty() ? 0 : purse.buy(1, prices.batch, 0.8) * prices.batch;
  workers += purse.buy(threads - workers, prices.worker.size(), 0.5);
  double requests = 0;
  if (prices.request.size() > 0) {
    requests =
        1 + purse.buy(std::min(kMostSampleRequests, 2 * files) - 1, prices.request.size(), 0.6);
  }

  double caches = 0;
  for (std::size_t i = 0; i < lanes.size(); ++i) {
    const Appetite& appetite = fields[i].appetite;
    lanes[i].buy_lead(purse, 2 * workers + std::ceil(requests / appetite.requests_per_sample));
    const double kept = appetite.opens_files ? std::min(kMostFilesKept, files / std::ssize(lanes))
                                             : kMostIndexesKept;
    lanes[i].plan.objects += static_cast<std::size_t>(
        purse.buy(std::min(kept, static_cast<double>(appetite.objects)) - 1, appetite.object, 0.2));
    caches += fields[i].heavy && !lanes[i].plan.patient ? 1 : 0;
  }
  const double ahead =
      std::clamp(std::ceil(4 * kMiB / prices.batch), 3.0, std::max(16.0, 2 * workers));
  plan.ahead += static_cast<int>(purse.buy(
      std::min(ahead, static_cast<double>(order.share().batches)) - 1, prices.batch, 0.25));

  for (const bool heavy : {false, true}) {
    const double amount = own_limit ? purse.left() : std::min(purse.left(), kLargestUsualCache);
    for (std::size_t i = 0; i < lanes.size(); ++i) {
      if (fields[i].heavy != heavy) continue;
      lanes[i].buy_cache(purse,
                         heavy ? amount / std::max(caches, 1.0) : amount / 8 / std::ssize(lanes));
    }
  }

  double buffers = workers * prices.worker.buffers + requests * prices.request.buffers;
  for (std::size_t i = 0; i < lanes.size(); ++i) {
    const LanePlan& lane = plan.lanes.emplace_back(lanes[i].plan);
    buffers += static_cast<double>(lane.slots * lane.slot_size + Buffer::footprint(1));
    if (order.kind() == Order::Kind::windowed && lanes[i].falls_short()) {
      caller.warn(fmt::format(
          "a window of {} samples of '{}' takes {}, for which the memory limit of {} leaves no "
          "room, "
          "so chunks are decoded more than once. Raise it, or use a smaller window.",
          order.window(), catalog.options().fields[i].name,
          format_size(static_cast<std::uint64_t>(std::min(lanes[i].whole_cells(), 0x1p63))),
          format_size(plan.limit)));
    }
  }
  plan.workers = static_cast<int>(workers);
  plan.few_requests = requests > 0 && requests < std::min(kMostSampleRequests, 2 * files) / 2;
  plan.requests = static_cast<int>(requests);
  const double memory = usable - purse.left() - lent;
  plan.memory = static_cast<std::uint64_t>(memory);
  plan.overhead = static_cast<std::uint64_t>(memory - buffers);
  return plan;
}

}  // namespace headrace::loading
