#include "stream/stream_plan.h"

#include <algorithm>
#include <cmath>

#include "base/os/os.h"
#include "format/shard_index.h"
#include "headrace/text.h"
#include "runtime/memory_costs.h"
#include "stream/chunk_layer_buffer.h"
#include "stream/frame_metadata.h"
#include "stream/front_shard_index.h"
#include "stream/object_sink.h"

namespace headrace::streaming {
namespace {

// An estimate for the stream's metadata, its record and its queues.
constexpr double kStreamBookkeepingMemory = 2 * kMiB;
// Estimates of the bookkeeping for one object that is being written, and for one layer buffer.
constexpr double kOpenObjectMemory = 2 * kKiB;
constexpr double kLayerBufferBookkeepingMemory = 8 * kKiB;
// An estimate for the store and the key prefix of one position's array.
constexpr double kPositionArrayMemory = 1 * kKiB;
// Each level has these threads beside its workers: one that publishes, and two that commit.
constexpr double kBackgroundThreads = 3;
// Without a limit of its own, a stream takes this much beyond its minimum, or three layers if those
// are larger: one being filled, one being encoded, and one to absorb a slow write.
constexpr double kDefaultBacklogMemory = 256 * kMiB;
constexpr int kDefaultLayerBuffers = 3;
// A margin on those layers, since padded chunks, workers and coarser levels take memory too.
constexpr double kDefaultLayerMargin = 1.3;
// A backlog gains little from the last part of a limit, which is better left for the caller's
// frames.
constexpr double kMaxBacklogShare = 0.875;
// Bounds the queues where layers are tiny.
constexpr int kMaxLayerBuffers = 1024;
// How many finished objects may wait to be committed. Each upload holds a connection, so there are
// few. Local files only wait for a shared sync, so there can be many.
constexpr int kMinStreamUploads = 2;
constexpr int kMaxStreamUploads = 16;
constexpr int kLocalPendingCommits = 256;

// At least Buffer::footprint(), for a size that may overflow an integer.
double footprint_of(double size) { return size + Buffer::footprint(1); }

double layer_size(const FrameLayout& layout) {
  return static_cast<double>(layout.layers.frames()) * static_cast<double>(layout.frame_size);
}

// With sync on, the data must reach the disk anyway, and the page cache only costs time. A slow
// codec gains too little to justify workers that block on their writes.
bool gains_by_direct_writes(const FrameLayout& layout, bool sync) {
  const auto folder = layout.store->folder();
  const Chain& codecs = layout.metadata.codecs;
  if (!sync || !folder || layout.metadata.sharding || codecs.size() < 1 * kMiB ||
      codecs.traits().encode_cost > 1) {
    return false;
  }
  const os::FileSystem disk = os::file_system(*folder);
  return !disk.networked && !disk.in_memory;
}

// The memory of one level: a fixed part, and the cost of each worker, layer buffer and pending
// commit.
struct LevelMemoryCosts {
  MemoryCost total_for(const LevelPlan& plan) const {
    return fixed + plan.workers * worker + plan.layer_buffers * layer_buffer +
           plan.gather_buffers * gather_buffer + plan.max_pending_commits * pending_commit;
  }

  MemoryCost fixed;
  MemoryCost worker;
  MemoryCost layer_buffer;
  MemoryCost gather_buffer;
  MemoryCost pending_commit;
};

void add_shard_indexes(const FrameLayout& layout, LevelMemoryCosts& costs) {
  const auto index = static_cast<double>(
      ShardIndex::stored_size(*layout.metadata.sharding, layout.grid().slots()));
  const double spool = layout.store->remote() ? kUploadSpoolMemory : 0;
  const double row_of_shards =
      static_cast<double>(layout.object_rows.blocks()) * (1.01 * index + kOpenObjectMemory + spool);
  const double rows_per_layer = static_cast<double>(layout.layers.frames()) /
                                static_cast<double>(layout.object_rows.frames());
  // The layers in flight may begin and end in the middle of a row, which opens two more.
  costs.fixed.overhead += (2 + LevelPlan::kExtraLayersInFlight * rows_per_layer) * row_of_shards;
  costs.layer_buffer.overhead +=
      LevelPlan::kLayersInFlightPerLayerBuffer * rows_per_layer * row_of_shards;
  // Continuing a stored shard, and sealing one, each hold two more indexes for a moment.
  costs.worker.overhead += 2 * index;
  costs.fixed.overhead += 2 * index;
}

// Uses only `direct` and `scratch` of the plan, and none of its counts.
LevelMemoryCosts costs_of(const FrameLayout& layout, const LevelPlan& plan) {
  const Metadata& metadata = layout.metadata;
  const Chain& codecs = metadata.codecs;
  const auto chunks = static_cast<double>(layout.layers.blocks());
  const auto chunk = static_cast<double>(
      TileBuffer::chunk_stride(codecs.size(), ChunkLayerBuffer::chunk_layout(layout, plan.direct)));

  LevelMemoryCosts costs;
  costs.fixed.overhead =
      (kBackgroundThreads + static_cast<double>(layout.arrays.threads())) * kThreadMemory +
      static_cast<double>(layout.arrays.size()) * kPositionArrayMemory;
  costs.worker.overhead = kThreadMemory;
  costs.worker.buffers = footprint_of(static_cast<double>(codecs.max_encoded() + kWriteBatch)) +
                         static_cast<double>(codecs.traits().encode_memory);
  if (metadata.sharding && !declares_front_index(metadata))
    costs.worker.buffers += kStreamCopyBuffer;
  if (plan.scratch) {
    const double piece = footprint_of(static_cast<double>(ChunkLayerBuffer::piece_size(layout)));
    costs.worker.buffers += footprint_of(chunk) + piece;
    costs.layer_buffer = {.buffers = piece, .overhead = kLayerBufferBookkeepingMemory};
  } else {
    costs.layer_buffer = {.buffers = footprint_of(chunks * chunk),
                          .overhead = kLayerBufferBookkeepingMemory + chunks};
    costs.gather_buffer.buffers = footprint_of(chunk);
  }
  costs.layer_buffer.overhead += static_cast<double>(BorrowedFrames::memory(layout));
  // One round of commits finishes while the next fills, so each commit counts twice.
  const double commit = layout.store->remote() ? commit_memory(true) : 0;
  costs.pending_commit.overhead = 2 * (kOpenObjectMemory + commit);
  if (metadata.sharding) add_shard_indexes(layout, costs);
  return costs;
}

// Unless shards grow in place, the drafts of a whole object row are open at once.
void require_enough_file_descriptors(const FrameLayout& layout) {
  const auto needed = static_cast<std::size_t>(layout.object_rows.blocks());
  if (!layout.metadata.sharding || declares_front_index(layout.metadata) ||
      (!layout.store->remote() && !layout.store->folder()) || needed <= os::open_file_limit() / 2) {
    return;
  }
  fail(ErrorKind::invalid_argument,
       "{}: {} shards would be open at once, which is too many. Use wider shards, or raise the "
       "limit (ulimit -n).",
       layout.store->name(), needed);
}

// Starts from the smallest plan, spills layers to scratch files if that does not fit, and spends
// the remaining memory on more buffers, workers and commits.
class StreamPlanner {
 public:
  StreamPlanner(std::span<const FrameLayout* const> layouts, double pyramid_memory, bool reads_back,
                CallLimits& limits)
      : layouts_(layouts), limits_(limits), options_(limits.call().options()) {
    const FrameLayout& finest = *layouts.front();
    const bool remote = finest.store->remote();
    fixed_.overhead = Buffer::kPoolSlack + kStreamBookkeepingMemory + FrameMetadataLog::kMemory +
                      (remote ? kTransportMemory : 0);
    fixed_.buffers = pyramid_memory;
    for (const FrameLayout* layout : layouts) {
      require_enough_file_descriptors(*layout);
      levels_.push_back({.max_pending_commits = remote ? kMinStreamUploads : kLocalPendingCommits,
                         .direct = gains_by_direct_writes(*layout, limits.sync())});
    }
    if (reads_back) {
      fixed_.buffers += footprint_of(static_cast<double>(finest.metadata.codecs.size())) +
                        static_cast<double>(finest.region.desc().codec.scan_memory);
    }
    if (options_.whole_process) {
      baseline_ = static_cast<double>(os::resident_memory() + std::max(finest.frame_size, kMiB)) +
                  kUntouchedCodeMemory;
    }
  }

  StreamPlan plan(const Call& open_call) {
    const double used_by_others =
        baseline_ + static_cast<double>(limits_.call().budget().pinned_minimum());
    spill_until_fits(static_cast<double>(limits_.memory()) - used_by_others);
    // Under a limit that was set, the budget waits for what other streams hold, or refuses.
    const double needed =
        minimum().total() + (limits_.memory_was_set() ? baseline_ : used_by_others);
    limits_.note_need(needed);
    if (needed > static_cast<double>(limits_.memory())) limits_.grow_or_refuse("chunks", open_call);

    // A stream that shares the default limit must leave room for the process's other calls.
    const auto limit = static_cast<double>(limits_.memory());
    const double default_memory =
        minimum().total() +
        std::max(kDefaultBacklogMemory,
                 kDefaultLayerMargin * kDefaultLayerBuffers * layer_size(*layouts_[0]));
    MemoryAllocator memory(options_.memory ? limit - used_by_others
                                           : std::min((limit - used_by_others) / 2, default_memory),
                           minimum());
    allocate(memory);
    MemoryCost spare;
    for (std::size_t i = 0; i < levels_.size(); ++i) {
      LevelPlan& level = levels_[i];
      const LevelMemoryCosts costs = costs_of(*layouts_[i], level);
      level.layer_buffer_cost = costs.layer_buffer;
      level.worker_cost = costs.worker;
      level.gather_buffer_cost = costs.gather_buffer;
      spare += (level.layer_buffers - 1) * costs.layer_buffer + (level.workers - 1) * costs.worker +
               level.gather_buffers * costs.gather_buffer;
    }
    const MemoryCost& all = memory.allocated();
    return {.levels = levels_,
            .limit = static_cast<std::uint64_t>(limit - baseline_),
            .memory = static_cast<std::uint64_t>(all.total() - spare.total()),
            .overhead = static_cast<std::uint64_t>(all.overhead - spare.overhead),
            .spare = static_cast<std::uint64_t>(spare.total())};
  }

 private:
  // The cost of the current plan, which is the minimum until allocate() raises its counts.
  MemoryCost minimum() const {
    MemoryCost sum = fixed_;
    for (std::size_t i = 0; i < levels_.size(); ++i) {
      sum += costs_of(*layouts_[i], levels_[i]).total_for(levels_[i]);
    }
    return sum;
  }

  // Moves the layer buffers to scratch files, level by level from the finest, where that saves
  // memory. An empty folder name serves to compute the cost. The real folder is not checked for the
  // last level of a plan that is going to be refused.
  void spill_until_fits(double available) {
    for (std::size_t i = 0; i < levels_.size() && minimum().total() > available; ++i) {
      const double before = minimum().total();
      levels_[i].scratch = "";
      if (minimum().total() >= before) {
        levels_[i].scratch.reset();
      } else if (minimum().total() <= available || i + 1 < levels_.size() ||
                 !limits_.memory_was_set()) {
        levels_[i].scratch = scratch_for(*layouts_[i]);
      }
    }
  }

  std::string scratch_for(const FrameLayout& layout) const {
    std::string folder = limits_.scratch();
    const double needed = kDefaultLayerBuffers * layer_size(layout);
    // The array is often on the same disk.
    if (2 * needed > static_cast<double>(os::file_system(os::absolute(folder)).free_bytes)) {
      fail(
          ErrorKind::memory,
          "{}: one layer of chunks has {}, which fits neither in memory nor in {}. Use chunks that "
          "hold fewer frames.",
          layout.store->name(), format_size(static_cast<std::uint64_t>(layer_size(layout))),
          folder);
    }
    return folder;
  }

  // Raises one count of all levels, round-robin, up to `max_count` for each. The coarser levels
  // stop when memory runs out for the finest, since they would only wait for it.
  void raise_count(int LevelPlan::* count, MemoryCost LevelMemoryCosts::* cost,
                   MemoryAllocator& memory, FunctionRef<int(std::size_t)> max_count) {
    for (bool raised = true; std::exchange(raised, false);) {
      for (std::size_t i = 0; i < levels_.size(); ++i) {
        if (levels_[i].*count >= max_count(i)) continue;
        if (memory.allocate(1, costs_of(*layouts_[i], levels_[i]).*cost) == 1) {
          ++(levels_[i].*count);
          raised = true;
        } else if (i == 0 && levels_[i].*count > 1) {
          return;
        }
      }
    }
  }

  // A second layer buffer helps most, since the camera fills one while the other is encoded.
  void allocate(MemoryAllocator& memory) {
    const int threads = limits_.threads();
    const auto workers = [&](std::size_t i) {
      // A coarser level has at most a quarter of the values. With direct writes, the disk should
      // have a write waiting while another ends.
      return (i == 0 ? threads : ceil_div(threads, 4)) + (levels_[i].direct ? 1 : 0);
    };
    raise_count(&LevelPlan::layer_buffers, &LevelMemoryCosts::layer_buffer, memory,
                [](std::size_t /*i*/) { return 2; });
    raise_count(&LevelPlan::workers, &LevelMemoryCosts::worker, memory, workers);
    raise_count(&LevelPlan::gather_buffers, &LevelMemoryCosts::gather_buffer, memory,
                [&](std::size_t i) { return i == 0 ? levels_[i].workers : 0; });
    raise_count(&LevelPlan::max_pending_commits, &LevelMemoryCosts::pending_commit, memory,
                [](std::size_t /*i*/) { return kMaxStreamUploads; });
    const double all = memory.allocated().total() + memory.spare();
    memory = {std::min(all, kMaxBacklogShare * static_cast<double>(limits_.memory())),
              memory.allocated()};
    raise_count(&LevelPlan::layer_buffers, &LevelMemoryCosts::layer_buffer, memory,
                [&](std::size_t i) {
                  return levels_[i].scratch ? kDefaultLayerBuffers : kMaxLayerBuffers;
                });
  }

  const std::span<const FrameLayout* const> layouts_;
  CallLimits& limits_;
  const RunOptions& options_;
  MemoryCost fixed_;
  // With whole_process: the memory that the process needs outside the budget.
  double baseline_ = 0;
  std::vector<LevelPlan> levels_;
};

}  // namespace

StreamPlan plan_stream(std::span<const FrameLayout* const> layouts, double pyramid_memory,
                       bool reads_back, CallLimits& limits, const Call& open_call) {
  return StreamPlanner(layouts, pyramid_memory, reads_back, limits).plan(open_call);
}

}  // namespace headrace::streaming
