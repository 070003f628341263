#include "loader/prefetch_plan.h"

#include <cmath>

#include "base/os/os.h"
#include "headrace/text.h"
#include "loader/field_planner.h"
#include "runtime/budget.h"
#include "runtime/memory_costs.h"

namespace headrace::loading {
namespace {

// Small reads from a remote store are bound by latency, so many run at once. Each holds a
// connection.
constexpr double kMaxSampleRequests = 256;
// The limits on a field's ObjectCache. A local object holds a file descriptor, while a remote one
// holds only memory, chiefly its shard index.
constexpr double kMaxOpenFiles = 32;
constexpr double kMaxCachedIndexes = 1 << 14;
// Enough positions to keep all requests busy, even if few of them are the first of their chunk.
constexpr double kMaxValidationLookahead = 4096;
// Without a limit of its own, a loader spends at most this much on avoiding repeated decoding.
constexpr double kMaxDefaultLookaheadMemory = 512 * kMiB;
// To even out slow reads, the loader fills enough batches ahead to hold this many bytes. Their
// number is at least the minimum, and at most the maximum or two for each worker.
constexpr std::size_t kBytesAhead = 4 * kMiB;
constexpr double kMinBatchesAhead = 3;
constexpr double kMaxBatchesAhead = 16;
// Above this many decodes of each chunk, a windowed shuffle of patches gets a warning.
constexpr double kMaxQuietDecodes = 3;

// The largest share of the remaining memory that each item may take, in the order of allocation. A
// larger share favours that item over all later ones. FieldPlanner has the shares of the slots.
constexpr double kFirstWorkersShare = 0.25;
constexpr double kCellsShare = 0.8;
constexpr double kRemoteCellsShare = 0.6;
constexpr double kCallersBatchShare = 0.8;
constexpr double kMoreWorkersShare = 0.5;
constexpr double kRequestsShare = 0.6;
constexpr double kCachedRequestsShare = 0.35;  // A disk cache fetches each chunk only once.
constexpr double kValidationsShare = 0.5;
constexpr double kOpenObjectsShare = 0.2;
constexpr double kBatchesAheadShare = 0.25;
constexpr double kHorizonShare = 0.125;

// The fixed memory of an epoch, and the cost of each worker, request and batch.
struct PrefetchMemoryCosts {
  MemoryCost fixed = {.overhead = Buffer::kPoolSlack + kJobBookkeepingMemory};
  MemoryCost worker = {.overhead = kThreadMemory};
  MemoryCost request;
  MemoryCost batch;  // Not a Buffer, since it may outlive the epoch.
  std::size_t gather_size = 0;

  MemoryCost minimum() const { return fixed + worker + request + batch; }
};

PrefetchMemoryCosts costs_of(const StoreCatalog& catalog, const SampleOrder& order,
                             const std::vector<std::size_t>& sizes,
                             const std::vector<FieldPlanner>& planners) {
  PrefetchMemoryCosts costs;
  const RankShare& share = order.share();
  costs.fixed.overhead += static_cast<double>(catalog.memory() + order.memory());
  double sample = sizeof(std::int64_t);  // A sample's bytes in a batch, starting with its index.
  for (std::size_t i = 0; i < planners.size(); ++i) {
    const ReadMemoryCosts& read_costs = catalog.fields()[i].read_costs;
    const FieldPlanner& planner = planners[i];
    costs.fixed += planner.slot_cost();
    costs.fixed.buffers += Buffer::footprint(1);
    costs.fixed.overhead +=
        read_costs.fixed + read_costs.object + 8 * static_cast<double>(order.window());
    // One workspace serves all fields, which may each use other buffers of it.
    costs.worker += read_costs.worker;
    const FieldLayout& layout = catalog.fields()[i].layout;
    if (planner.plan.holds_cells && layout.converter().changes_values())
      costs.gather_size = std::max(costs.gather_size, layout.stored_size());
    costs.request.buffers =
        std::max(costs.request.buffers,
                 read_costs.request.buffers + static_cast<double>(planner.fetch_size()));
    costs.request.overhead = std::max(costs.request.overhead, read_costs.request.overhead);
    sample += kPositionMemory +
              (sizes.empty() ? 0 : static_cast<double>(sizes[i]) + planner.string_memory());
  }
  costs.worker.buffers += static_cast<double>(Buffer::footprint(costs.gather_size));
  if (costs.request.total() > 0) costs.fixed.overhead += kTransportMemory;
  costs.batch.overhead = sample * static_cast<double>(std::min(share.batch_size, share.used));
  return costs;
}

// Divides the memory for cells among the fields that have a CellGrid, by the size of their samples.
// Returns what they took.
MemoryCost allocate_cells(const StoreCatalog& catalog, std::vector<FieldPlanner>& planners,
                          double amount, bool own_limit) {
  const auto weight = [](const StoreCatalog::Field& field) {
    return field.cells ? static_cast<double>(field.layout.stored_size()) : 0;
  };
  double total = 0;
  for (const StoreCatalog::Field& field : catalog.fields()) total += weight(field);
  MemoryAllocator memory(amount, {});
  for (std::size_t i = 0; i < planners.size(); ++i) {
    const StoreCatalog::Field& field = catalog.fields()[i];
    if (!field.cells) continue;
    // A small field, such as the times of a window, may have chunks far larger than its samples.
    const double share = std::max(weight(field) / total, 1.0 / 64);
    double own = std::min(amount * share, memory.spare());
    if (!own_limit) {
      own = std::min(
          own, std::max(kMaxDefaultLookaheadMemory * share, planners[i].mixed_cells_memory()));
    }
    planners[i].allocate_cells(memory, own);
  }
  return memory.allocated();
}

void warn_of_repeated_decoding(const StoreCatalog& catalog, const SampleOrder& order,
                               const FieldPlanner& planner, const std::string& field,
                               std::uint64_t limit, const Call& caller) {
  if (planner.lacks_memory_for_groups()) {
    caller.warn(fmt::format(
        "a window of {} samples of '{}' takes {}, for which the memory limit of {} leaves no "
        "room, so chunks are decoded more than once. Raise it, or use a smaller window.",
        order.window(), field,
        format_size(
            static_cast<std::uint64_t>(std::min(planner.whole_groups_cost().total(), 0x1p63))),
        format_size(limit)));
  } else if (planner.decodes_per_chunk() > kMaxQuietDecodes) {
    const LoaderOptions& options = catalog.options();
    const Dims block = each_axis(static_cast<int>(options.patch.size()), [&](int i) {
      const std::int64_t count = catalog.samples().counts(0)[*options.sample_ndim + i];
      return std::max<std::int64_t>(
          std::min(8 * ((options.patch[i] - 1) / options.stride[i]), count), 1);
    });
    caller.warn(fmt::format(
        "each chunk of '{}' is decoded about {:.0f} times, since the patches that share it are far "
        "apart in the order. Keep them together with block={}, and a window that fits in memory.",
        field, planner.decodes_per_chunk(), format_shape(block.to_shape())));
  }
}

}  // namespace

PrefetchPlan plan_prefetch(const StoreCatalog& catalog, const SampleOrder& order,
                           std::int64_t first_batch, const std::vector<std::size_t>& sizes,
                           CallLimits& limits, Call& caller) {
  const auto& fields = catalog.fields();
  std::vector<FieldPlanner> planners;
  planners.reserve(fields.size());
  for (const StoreCatalog::Field& field : fields)
    planners.emplace_back(catalog, field, order, order.share().start_of(first_batch), caller);
  PrefetchMemoryCosts costs = costs_of(catalog, order, sizes, planners);
  const double minimum = costs.minimum().total();
  limits.note_need(minimum);
  if (minimum > static_cast<double>(limits.memory())) {
    limits.grow_or_refuse(costs.batch.total() > minimum / 4 ? "batches" : "", caller);
  }

  // If the budget is shared with other calls, a quarter is left for them.
  const bool own_limit = caller.options().memory.has_value();
  const auto limit = static_cast<double>(limits.memory());
  const double unpinned = limit - static_cast<double>(limits.call().budget().pinned());
  const double usable = std::max(minimum, own_limit ? limit : 0.75 * unpinned);

  // Cells raise the costs of a worker and of a request, so room is left for that.
  double reserve = 0;
  for (const StoreCatalog::Field& field : fields) {
    if (!field.cells) continue;
    const std::size_t gathered =
        field.layout.converter().changes_values() ? field.layout.stored_size() : 0;
    reserve = std::max(reserve, static_cast<double>(Buffer::footprint(gathered) +
                                                    field.read_costs.chunk_fetch_size));
  }
  const double cells_share = costs.request.total() > 0 ? kRemoteCellsShare : kCellsShare;
  const MemoryCost cells = allocate_cells(
      catalog, planners, std::max(usable - minimum - 2 * reserve, 0.0) * cells_share, own_limit);
  costs = costs_of(catalog, order, sizes, planners);
  MemoryAllocator memory(usable, costs.minimum() + cells);
  PrefetchPlan plan;
  // The process needs most of its file descriptors for other things.
  const double files = static_cast<double>(os::open_file_limit()) / 8;
  const double threads = std::min<double>(limits.threads(), files);

  double workers = 1 + memory.allocate(threads - 1, costs.worker, kFirstWorkersShare);
  for (FieldPlanner& planner : planners) planner.allocate_whole_groups(memory);
  // The batch that the caller holds does not count against the limit, and is not reserved. Leaving
  // memory for it keeps the process smaller, but a remote store needs all for its requests.
  const bool is_remote = costs.request.total() > 0;
  const double lent =
      sizes.empty() || is_remote
          ? 0
          : memory.allocate(1, costs.batch, kCallersBatchShare) * costs.batch.total();
  workers += memory.allocate(threads - workers, costs.worker, kMoreWorkersShare);
  double requests = 0;
  if (is_remote) {
    requests = 1 + memory.allocate(std::min(kMaxSampleRequests, 2 * files) - 1, costs.request,
                                   catalog.options().cache ? kCachedRequestsShare : kRequestsShare);
  }

  const auto may_change = [](const auto& field) { return field.read_costs.may_change; };
  if (catalog.options().cache && std::ranges::any_of(fields, may_change)) {
    plan.validations =
        static_cast<int>(memory.allocate(std::min(kMaxSampleRequests, 2 * files - requests),
                                         {.overhead = costs.request.overhead}, kValidationsShare));
  }

  double large_fields_sharing = 0;
  for (std::size_t i = 0; i < planners.size(); ++i) {
    const ReadMemoryCosts& read_costs = fields[i].read_costs;
    planners[i].allocate_read_slots(memory, workers, requests);
    const double max_open_objects = read_costs.opens_files
                                        ? std::min(kMaxOpenFiles, files / std::ssize(planners))
                                        : kMaxCachedIndexes;
    planners[i].plan.open_objects += static_cast<std::size_t>(
        memory.allocate(std::min(max_open_objects, static_cast<double>(read_costs.objects)) - 1,
                        {.overhead = read_costs.object}, kOpenObjectsShare));
    if (plan.validations > 0 && read_costs.may_change) {
      // An object that has been validated must stay open until it is read.
      const auto open = static_cast<double>(planners[i].plan.open_objects);
      const bool all_stay_open = open >= static_cast<double>(read_costs.objects);
      planners[i].plan.validation_lookahead = static_cast<std::int64_t>(
          std::min(kMaxValidationLookahead,
                   all_stay_open ? INFINITY : open / 4 / read_costs.requests_per_sample));
    }
    large_fields_sharing +=
        fields[i].is_large && !planners[i].plan.fits_whole_groups && !planners[i].plan.holds_cells
            ? 1
            : 0;
  }
  const double batches_ahead =
      std::clamp(std::ceil(kBytesAhead / costs.batch.total()), kMinBatchesAhead,
                 std::max(kMaxBatchesAhead, 2 * workers));
  plan.batches_ahead += static_cast<int>(
      memory.allocate(std::min(batches_ahead, static_cast<double>(order.share().batches)) - 1,
                      costs.batch, kBatchesAheadShare));

  const double for_horizons = memory.spare() * kHorizonShare;
  for (std::size_t i = 0; i < planners.size(); ++i) {
    if (catalog.options().cache && fields[i].read_costs.remote)
      planners[i].allocate_horizon(memory, for_horizons / std::ssize(planners));
  }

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
    planners[i].plan.fetch_size = planners[i].fetch_size();
    plan.fields.push_back(planners[i].plan);
    if (order.kind() == SampleOrder::Kind::windowed) {
      warn_of_repeated_decoding(catalog, order, planners[i], catalog.options().fields[i].name,
                                limits.memory(), caller);
    }
  }
  plan.gather_size = costs.gather_size;
  plan.workers = static_cast<int>(workers);
  plan.requests_limited_by_memory =
      requests > 0 && requests < std::min(kMaxSampleRequests, 2 * files) / 2;
  plan.requests = static_cast<int>(requests);
  plan.memory = static_cast<std::uint64_t>(memory.allocated().total() - lent);
  plan.overhead = static_cast<std::uint64_t>(memory.allocated().overhead - lent);
  return plan;
}

}  // namespace headrace::loading
