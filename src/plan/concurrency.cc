#include "plan/concurrency.h"

#include <cmath>

#include "runtime/buffer.h"

namespace headrace {
namespace {

// Less work than this is not worth waking a thread for.
constexpr double kMinBytesPerWorker = 256 * kKiB;
// The ceiling of the adaptive prefetch window. More requests hide more latency, but each takes a
// thread and a connection.
constexpr double kMaxRequests = 256;
// Local objects to keep open, unless the workers need more. Each saves reading a shard's index
// again, and costs a file descriptor.
constexpr double kLocalOpenObjects = 64;
// Enough reads in flight for a fast disk. A job with fewer steps than this for each has too little
// to gain.
constexpr double kMaxReadAheadThreads = 16;
constexpr double kStepsPerReadAheadThread = 16;
// How many steps are read ahead, each of about a MiB: so many, and more for each worker. They must
// span several tiles, since the first tile that touches a chunk reads it for the others.
constexpr int kReadAheadSteps = 96;
constexpr int kReadAheadStepsPerWorker = 16;
// What the dispatcher holds for such a step, if it has a tile of its own.
constexpr double kWaitingStepMemory = 8 * kKiB;
// More lanes mean that fewer workers wait for the same file, but also more unfinished objects.
constexpr double kMaxLanes = 8;

// The limit on open files is divided into this many shares. Workers, the commit backlog and the
// objects kept open may each use one share. Requests may use two, and so may the objects that are
// being written.
constexpr double kFileShares = 4;

double footprint(std::size_t size) { return static_cast<double>(Buffer::footprint(size)); }

double count_cells(const ArrayDesc& desc, const Dims& count, const Dims& size) {
  return static_cast<double>(desc.window.count_cells(Box::of(count), size));
}

// The least that a job decodes or encodes of an array: one grain of each chunk that it touches.
double touched_bytes(const ArrayDesc& desc, const Job& job) {
  return desc.stored ? count_cells(desc, job.count, desc.grid.chunks) *
                           static_cast<double>(desc.codec.grain)
                     : 0;
}

double characters_in_chunk(const ArrayDesc& desc, const Job& job) {
  return static_cast<double>(desc.grid.chunks.product()) * job.source.characters;
}

}  // namespace

double copies_of_object(const ArrayDesc& target) {
  const Grid& grid = target.grid;
  double chunks = 1;
  for (int axis = 0; axis < grid.rank(); ++axis) {
    chunks *= static_cast<double>(
        std::min(grid.slots_along[axis], ceil_div(grid.shape[axis], grid.chunks[axis])));
  }
  return target.transfer_copies * (chunks * static_cast<double>(target.max_encoded) +
                                   static_cast<double>(target.index_size));
}

MemoryCost ResourceDemand::minimum() const {
  MemoryCost sum = {.overhead = fixed};
  for (const Kind* kind : {&worker, &slot, &lane, &request, &commit, &cached}) {
    if (kind->max_useful > 0) sum += kind->each;
  }
  return sum;
}

double open_object_memory(const Job& job) {
  // Besides the new index, a merge holds the old one and a list of the chunks to keep.
  return static_cast<double>(job.target.index_size) * (job.merges ? 2.6 : 1.1) + 1 * kKiB;
}

bool has_write_buffer(const Job& job) {
  const bool written_in_place =
      job.target.raw && !job.passes_through && job.target.max_encoded >= kWriteBatch;
  return job.goal == Job::Goal::write && !written_in_place;
}

ResourceDemand base_demand(const Job& job, const Resources& resources) {
  const ArrayDesc& target = job.target;
  ResourceDemand demand;
  demand.fixed = static_cast<double>(job.held + job.source.locator_memory +
                                     job.target.locator_memory + kJobBookkeepingMemory);
  if (!job.one_of_many) {
    demand.fixed += Buffer::kPoolSlack;
    if (job.source.remote || target.remote) demand.fixed += kTransportMemory;
  }

  const double work = std::max({static_cast<double>(job.count.product() * job.value_size),
                                touched_bytes(job.source, job), touched_bytes(target, job)});
  const double threads =
      std::min<double>(resources.threads, static_cast<double>(resources.open_files) / kFileShares);
  demand.worker = {
      .each = {.overhead = kThreadMemory},
      .max_useful = std::clamp(std::floor(work / kMinBytesPerWorker), 1.0, std::max(threads, 1.0))};
  demand.slot.max_useful = demand.worker.max_useful;
  demand.lane.max_useful = 1;
  if (job.goal != Job::Goal::write) return demand;

  const double objects = count_cells(target, job.count, target.grid.shards);
  // Strings are held once serialised and once compressed; in a merge, the old ones too.
  demand.worker.each.buffers += static_cast<double>(target.codec.encode_memory) +
                                (job.merges ? 4 : 2) * characters_in_chunk(target, job);
  if (has_write_buffer(job))
    demand.worker.each.buffers += footprint(target.max_encoded + kWriteBatch);
  if (job.merges) {
    demand.worker.each.buffers +=
        static_cast<double>(target.codec.scan_memory) + footprint(merge_buffer_size(target));
    demand.worker.each.overhead += target.transfer_copies * footprint(merge_buffer_size(target));
  }
  demand.lane.max_useful =
      job.source.remote ? 1 : std::min({demand.worker.max_useful, objects, kMaxLanes});

  const double files = std::max(static_cast<double>(resources.open_files) / kFileShares, 1.0);
  const double old_index = job.merges ? static_cast<double>(target.index_size) : 0;
  double backlog = kMaxBacklog;
  if (target.remote) {
    backlog = std::min(kMaxUploads, files);
  } else if (job.merges) {
    backlog = files;
  }
  demand.commit = {.each = {.overhead = static_cast<double>(commit_memory(target.remote)) +
                                        old_index + copies_of_object(target)},
                   .max_useful = job.shares_committer ? 0 : std::min(objects, backlog)};
  return demand;
}

void add_read_demand(const Job& job, const ArrayDesc& desc, const ReadPlan& read_plan, double steps,
                     ResourceDemand& demand) {
  if (!desc.stored) return;
  const auto each_object = static_cast<double>(desc.index_size + desc.read_memory);
  demand.worker.each.buffers +=
      static_cast<double>(desc.codec.scan_memory) + 3 * characters_in_chunk(desc, job);
  demand.worker.each.overhead += each_object;
  if (read_plan.shares_objects) {
    demand.cached.each.overhead += each_object + 1 * kKiB;
    const double wanted =
        desc.remote ? kMaxRequests : std::max(kLocalOpenObjects, 2 * demand.worker.max_useful);
    demand.cached.max_useful = std::max(
        demand.cached.max_useful, std::min(count_cells(desc, job.count, desc.grid.shards), wanted));
  }
  // A fetch or a read-ahead may read a blosc table through a workspace of its own.
  const double head_memory = desc.codec.can_decode_part ? 3 * footprint(desc.codec.head) : 0;
  if (desc.remote) {
    MemoryCost& request = demand.request.each;
    request.buffers =
        std::max(request.buffers, static_cast<double>(read_plan.fetch_size) + head_memory);
    const double copies = desc.transfer_copies *
                          static_cast<double>(std::max(read_plan.fetch_size, desc.max_encoded));
    request.overhead = std::max(request.overhead, kRequestMemory + each_object + copies);
    demand.request.max_useful = std::clamp(demand.request.max_useful + steps, 1.0, kMaxRequests);
  } else {
    auto& [thread, threads] = demand.read_ahead;
    thread.buffers = std::max(thread.buffers, head_memory);
    thread.overhead = std::max(thread.overhead, kThreadMemory + each_object);
    threads = std::clamp(steps / kStepsPerReadAheadThread, threads, kMaxReadAheadThreads);
  }
}

Concurrency allocate_concurrency(const ResourceDemand& demand, const Resources& resources) {
  MemoryAllocator memory(static_cast<double>(resources.memory), demand.minimum());
  const double files = static_cast<double>(resources.open_files) / kFileShares;
  // Half of the files are for the objects that are being written.
  double spare_files = 2 * files - demand.slot_files - demand.lane_files;
  // A plan that needs no more files than this is never refused for them, so the smallest tile is
  // always tried. If the files do run out, the system reports it.
  constexpr double kAlwaysAllowedFiles = 4;
  if (memory.spare() < 0 ||
      (spare_files < 0 && demand.slot_files + demand.lane_files > kAlwaysAllowedFiles))
    return {};

  Concurrency concurrency;
  // Raises `count` towards `limit`, with at most the fraction `share` of the spare memory. The
  // first of each kind is already part of the minimum.
  const auto allocate = [&](const ResourceDemand::Kind& kind, int& count, double limit,
                            double share) {
    if (kind.max_useful <= 0) return;
    count = std::max(count, 1);
    count += static_cast<int>(
        memory.allocate(std::min(limit, kind.max_useful) - count, kind.each, share));
  };
  const auto within_files = [&](double each, int limit) {
    return each > 0 ? std::min<double>(limit, 1 + std::max(spare_files, 0.0) / each) : limit;
  };
  // Waiting for the network costs most, then idle cores, then sharing tiles and files. The first
  // three kinds get only a part of the spare memory, so that some remains for workers and tiles.
  // Requests get what is left at the end.
  allocate(demand.request, concurrency.requests, 2 * files, 0.5);
  allocate(demand.commit, concurrency.backlog, kMaxBacklog, 0.1);
  allocate(demand.cached, concurrency.cached, files, 0.1);
  allocate(demand.worker, concurrency.workers, demand.worker.max_useful, 1);
  allocate(demand.slot, concurrency.slots, within_files(demand.slot_files, concurrency.workers), 1);
  spare_files -= (concurrency.slots - 1) * demand.slot_files;
  allocate(demand.lane, concurrency.lanes, within_files(demand.lane_files, concurrency.slots), 1);
  allocate(demand.request, concurrency.requests, 2 * files, 1);
  // Reading ahead would evict the workers' shard indexes from a cache that is short of memory. Its
  // threads have two files open each, out of the share for requests.
  const double threads = std::min(demand.read_ahead.max_useful, files / 2 - concurrency.requests);
  const int steps = kReadAheadSteps + kReadAheadStepsPerWorker * concurrency.workers;
  if (threads >= 1 && concurrency.cached >= std::min(demand.cached.max_useful, kLocalOpenObjects) &&
      memory.allocate(1, {.overhead = steps * kWaitingStepMemory}) == 1) {
    concurrency.read_ahead_steps = steps;
    concurrency.read_ahead_threads =
        static_cast<int>(memory.allocate(threads, demand.read_ahead.each));
  }
  concurrency.memory = memory.allocated().total();
  concurrency.overhead = memory.allocated().overhead;
  return concurrency;
}

}  // namespace headrace
