#include "plan/concurrency.h"

#include <cmath>

#include "runtime/buffer.h"

namespace headrace {
namespace {

// Less work than this is not worth waking a thread for.
constexpr double kWorkPerWorker = 256 * kKiB;
constexpr double kMostRequests = 256;
constexpr double kMostUploads = 64;
constexpr double kMostBacklog = 4096;
constexpr double kMostCached = 64;
constexpr double kMostLanes = 8;

double footprint(std::size_t size) { return static_cast<double>(Buffer::footprint(size)); }

double cells(const ArrayDesc& desc, const Dims& count, const Dims& size) {
  return static_cast<double>(desc.window.count_cells(Box::of(count), size));
}

double touched_bytes(const ArrayDesc& desc, const Job& job) {
  return desc.stored
             ? cells(desc, job.count, desc.grid.chunks) * static_cast<double>(desc.codec.grain)
             : 0;
}

double characters_in_chunk(const ArrayDesc& desc, const Job& job) {
  return static_cast<double>(desc.grid.chunks.product()) * job.source.characters;
}

}  // namespace

MemoryCost Demand::minimum() const {
  MemoryCost sum = {.overhead = fixed};
  for (const Kind* kind : {&worker, &slot, &lane, &request, &commit, &cached}) {
    if (kind->useful > 0) sum += kind->each;
  }
  return sum;
}

double open_object_size(const Job& job) {
  // A merge also holds the old index, and a list of the chunks to keep.
  return static_cast<double>(job.target.index_size) * (job.merges ? 2.6 : 1.1) + 1 * kKiB;
}

Demand basic_demand(const Job& job, const Resources& resources) {
  const ArrayDesc& target = job.target;
  Demand demand;
  demand.fixed = static_cast<double>(job.held + job.source.locator_memory +
                                     job.target.locator_memory + kJobBookkeepingMemory);
  if (!job.among_many) {
    demand.fixed += Buffer::kPoolSlack;
    if (job.source.remote || target.remote) demand.fixed += kTransportMemory;
  }

  const double work = std::max({static_cast<double>(job.count.product() * job.value_size),
                                touched_bytes(job.source, job), touched_bytes(target, job)});
  const double threads =
      std::min<double>(resources.threads, static_cast<double>(resources.open_files) / 4);
  demand.worker = {
      .each = {.overhead = kThreadMemory},
      .useful = std::clamp(std::floor(work / kWorkPerWorker), 1.0, std::max(threads, 1.0))};
  demand.slot.useful = demand.worker.useful;
  demand.lane.useful = 1;
  if (job.goal != Job::Goal::write) return demand;

  const double objects = cells(target, job.count, target.grid.shards);
  // Strings are held once serialised and once compressed; in a merge, the old ones too.
  demand.worker.each.buffers += static_cast<double>(target.codec.encode_memory) +
                                (job.merges ? 4 : 2) * characters_in_chunk(target, job);
  const bool written_in_place =
      target.raw && !job.passes_through && target.max_encoded >= kWriteBatch;
  if (!written_in_place) demand.worker.each.buffers += footprint(target.max_encoded + kWriteBatch);
  if (job.merges) {
    demand.worker.each.buffers +=
        static_cast<double>(target.codec.scan_memory) + footprint(merge_buffer_size(target));
  }
  demand.lane.useful =
      job.source.remote ? 1 : std::min({demand.worker.useful, objects, kMostLanes});

  const double files = std::max(static_cast<double>(resources.open_files) / 4, 1.0);
  const double old_index = job.merges ? static_cast<double>(target.index_size) : 0;
  const double backlog = target.remote ? std::min(kMostUploads, files)
                         : job.merges  ? files
                                       : kMostBacklog;
  demand.commit = {
      .each = {.overhead = static_cast<double>(commit_memory(target.remote)) + old_index},
      .useful = job.shares_committer ? 0 : std::min(objects, backlog)};
  return demand;
}

void add_reading(const Job& job, const ArrayDesc& desc, const ReadPlan& read_plan, double steps,
                 Demand& demand) {
  if (!desc.stored) return;
  const auto each_object = static_cast<double>(desc.index_size + desc.read_memory);
  demand.worker.each.buffers +=
      static_cast<double>(desc.codec.scan_memory) + 3 * characters_in_chunk(desc, job);
  demand.worker.each.overhead += each_object;
  if (read_plan.shares_objects) {
    demand.cached.each.overhead += each_object + 1 * kKiB;
    const double wanted =
        desc.remote ? kMostRequests : std::max(kMostCached, 2 * demand.worker.useful);
    demand.cached.useful =
        std::max(demand.cached.useful, std::min(cells(desc, job.count, desc.grid.shards), wanted));
  }
  if (desc.remote) {
    // A fetch may read a blosc table through a workspace of its own.
    const double table = desc.codec.can_cut ? 3 * footprint(desc.codec.head) : 0;
    MemoryCost& request = demand.request.each;
    request.buffers = std::max(request.buffers, static_cast<double>(read_plan.fetch_size) + table);
    request.overhead = std::max(request.overhead, kRequestMemory + each_object);
    demand.request.useful = std::clamp(demand.request.useful + steps, 1.0, kMostRequests);
  }
}

Concurrency allocate_concurrency(const Demand& demand, const Resources& resources) {
  MemoryAllocator memory(static_cast<double>(resources.memory), demand.minimum());
  const double files = static_cast<double>(resources.open_files) / 4;
  // Half of the files are for the objects that are being written.
  double spare_files = 2 * files - demand.slot_files - demand.lane_files;
  // The smallest tile always gets its chance, and the system says if there are too few for that.
  constexpr double kFewestFiles = 4;
  if (memory.spare() < 0 ||
      (spare_files < 0 && demand.slot_files + demand.lane_files > kFewestFiles))
    return {};

  Concurrency concurrency;
  // Raises `count` towards `most`. The first of a kind is part of the minimum.
  const auto allocate = [&](const Demand::Kind& kind, int& count, double most, double share) {
    if (kind.useful <= 0) return;
    count = std::max(count, 1);
    count +=
        static_cast<int>(memory.allocate(std::min(most, kind.useful) - count, kind.each, share));
  };
  const auto within_files = [&](double each, int most) {
    return each > 0 ? std::min<double>(most, 1 + std::max(spare_files, 0.0) / each) : most;
  };
  // Waiting for the network costs most, then idle cores, then sharing tiles and files.
  allocate(demand.request, concurrency.requests, 2 * files, 0.5);
  allocate(demand.commit, concurrency.backlog, kMostBacklog, 0.1);
  allocate(demand.cached, concurrency.cached, files, 0.1);
  allocate(demand.worker, concurrency.workers, demand.worker.useful, 1);
  allocate(demand.slot, concurrency.slots, within_files(demand.slot_files, concurrency.workers), 1);
  spare_files -= (concurrency.slots - 1) * demand.slot_files;
  allocate(demand.lane, concurrency.lanes, within_files(demand.lane_files, concurrency.slots), 1);
  allocate(demand.request, concurrency.requests, 2 * files, 1);
  concurrency.memory = memory.allocated().total();
  concurrency.overhead = memory.allocated().overhead;
  return concurrency;
}

}  // namespace headrace
