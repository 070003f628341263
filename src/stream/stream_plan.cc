#include "stream/stream_plan.h"

#include <algorithm>
#include <cmath>

#include "base/os/os.h"
#include "format/shard_index.h"
#include "headrace/text.h"
#include "plan/memory_allocator.h"
#include "runtime/memory_costs.h"
#include "stream/front_index.h"
#include "stream/layer_buffer.h"
#include "stream/object_sink.h"

namespace headrace::streaming {
namespace {

// The stream's metadata, its record and its queues.
constexpr double kStreamBookkeepingMemory = 2 * kMiB;
// The same for one object that is being written, and for one layer buffer.
constexpr double kOpenObjectMemory = 2 * kKiB;
constexpr double kLayerBufferBookkeepingMemory = 8 * kKiB;
// Beside the workers of an array: the thread that publishes, and two that commit.
constexpr double kBackgroundThreads = 3;
// Without a limit of its own, a stream takes this much for a backlog, or else three layers: one
// being filled, one being encoded, and one to ride out a slow write.
constexpr double kUsualBacklog = 256 * kMiB;
constexpr int kUsualLayerBuffers = 3;
// Bounds the queues where layers are tiny.
constexpr int kMostLayerBuffers = 1024;
// Objects on their way to the store: uploads hold a connection each, and files wait for one sync.
constexpr int kFewestUploads = 2;
constexpr int kMostUploads = 16;
constexpr int kLocalBacklog = 256;

// At least Buffer::footprint(), for a size that may overflow an integer.
double footprint_of(double size) { return size + Buffer::footprint(1); }

double layer_size(const FrameLayout& frame_layout) {
  return static_cast<double>(frame_layout.layers.frames()) *
         static_cast<double>(frame_layout.frame_size);
}

// Where the data must reach the disk anyway, the page cache only costs time. A slow codec gains
// too little to be worth workers that wait.
bool gains_by_direct_writes(const FrameLayout& frame_layout, bool sync) {
  const auto folder = frame_layout.store->folder();
  const Chain& codecs = frame_layout.metadata.codecs;
  if (!sync || !folder || frame_layout.metadata.sharding || codecs.size() < 1 * kMiB ||
      codecs.traits().encode_cost > 1) {
    return false;
  }
  const os::FileSystem disk = os::file_system(*folder);
  return !disk.networked && !disk.in_memory;
}

// What one array of the stream holds: a fixed part, and a part for each thing that it has.
struct ArrayCosts {
  MemoryCost of(const LevelPlan& given) const {
    return fixed + given.workers * worker + given.layer_buffers * layer_buffer +
           given.backlog * upload;
  }

  MemoryCost fixed;
  MemoryCost worker;
  MemoryCost layer_buffer;
  MemoryCost upload;
};

void add_shard_indexes(const FrameLayout& frame_layout, ArrayCosts& costs) {
  const auto index = static_cast<double>(
      ShardIndex::stored_size(*frame_layout.metadata.sharding, frame_layout.grid().slots()));
  const double spool = frame_layout.store->remote() ? kUploadSpoolMemory : 0;
  const double row_of_shards =
      static_cast<double>(frame_layout.rows.blocks()) * (1.01 * index + kOpenObjectMemory + spool);
  const double rows_per_layer = static_cast<double>(frame_layout.layers.frames()) /
                                static_cast<double>(frame_layout.rows.frames());
  // The layers in flight may begin and end in the middle of a row, which opens two more.
  costs.fixed.overhead += (2 + LevelPlan::kExtraLayersInFlight * rows_per_layer) * row_of_shards;
  costs.layer_buffer.overhead +=
      LevelPlan::kLayersInFlightPerLayerBuffer * rows_per_layer * row_of_shards;
  // Continuing a stored shard, and sealing one, each hold two more indexes for a moment.
  costs.worker.overhead += 2 * index;
  costs.fixed.overhead += 2 * index;
}

// It depends on `direct` and `scratch`, and not on the counts.
ArrayCosts costs_of(const FrameLayout& frame_layout, const LevelPlan& given) {
  const Metadata& metadata = frame_layout.metadata;
  const Chain& codecs = metadata.codecs;
  const auto chunks = static_cast<double>(frame_layout.layers.blocks());
  const auto chunk = static_cast<double>(
      TileBuffer::chunk_stride(codecs.size(), LayerBuffer::style(frame_layout, given.direct)));

  ArrayCosts costs;
  costs.fixed.overhead = kBackgroundThreads * kThreadMemory;
  costs.worker.overhead = kThreadMemory;
  costs.worker.buffers = footprint_of(static_cast<double>(codecs.max_encoded() + kWriteBatch)) +
                         static_cast<double>(codecs.traits().encode_memory);
  if (metadata.sharding && !names_front_index(metadata)) costs.worker.buffers += kStreamCopyBuffer;
  if (given.scratch) {
    const double tile = footprint_of(static_cast<double>(LayerBuffer::tile_size(frame_layout)));
    costs.worker.buffers += footprint_of(chunk) + tile;
    costs.layer_buffer = {.buffers = tile, .overhead = kLayerBufferBookkeepingMemory};
  } else {
    costs.layer_buffer = {.buffers = footprint_of(chunks * chunk),
                          .overhead = kLayerBufferBookkeepingMemory + chunks};
  }
  // One set of commits ends while the next fills, so each counts twice.
  const double commit = frame_layout.store->remote() ? commit_memory(true) : 0;
  costs.upload.overhead = 2 * (kOpenObjectMemory + commit);
  if (metadata.sharding) add_shard_indexes(frame_layout, costs);
  return costs;
}

void require_descriptors(const FrameLayout& frame_layout) {
  const auto needed = static_cast<std::size_t>(frame_layout.rows.blocks());
  if (!frame_layout.metadata.sharding || names_front_index(frame_layout.metadata) ||
      (!frame_layout.store->remote() && !frame_layout.store->folder()) ||
      needed <= os::open_file_limit() / 2) {
    return;
  }
  fail(ErrorKind::invalid_argument,
       "{}: {} shards would be open at once, which is too many. Use wider shards, or raise the "
       "limit (ulimit -n).",
       frame_layout.store->name(), needed);
}

class StreamPlanner {
 public:
  StreamPlanner(std::span<const FrameLayout* const> frame_layouts, bool reads, CallLimits& limits)
      : frame_layouts_(frame_layouts), limits_(limits), options_(limits.call().options()) {
    const FrameLayout& finest = *frame_layouts.front();
    const bool remote = finest.store->remote();
    fixed_.overhead =
        Buffer::kPoolSlack + kStreamBookkeepingMemory + (remote ? kTransportMemory : 0);
    for (const FrameLayout* frame_layout : frame_layouts) {
      require_descriptors(*frame_layout);
      arrays_.push_back({.backlog = remote ? kFewestUploads : kLocalBacklog,
                         .direct = gains_by_direct_writes(*frame_layout, limits.sync())});
      if (frame_layouts.size() > 1)
        fixed_.buffers += footprint_of(2.0 * static_cast<double>(frame_layout->frame_size));
    }
    if (reads) {
      fixed_.buffers += footprint_of(static_cast<double>(finest.metadata.codecs.size())) +
                        static_cast<double>(finest.region.desc().codec.scan_memory);
    }
    if (options_.whole_process) {
      baseline_ = static_cast<double>(os::resident_memory() + std::max(finest.frame_size, kMiB)) +
                  kUntouchedCodeMemory;
    }
  }

  StreamPlan plan(const Call& opening) {
    const double others = baseline_ + static_cast<double>(limits_.call().budget().pinned());
    spill_to_fit(static_cast<double>(limits_.memory()) - others);
    // Under a limit that was set, the budget waits for what other streams hold, or refuses.
    const double needed = minimum().total() + (limits_.memory_was_set() ? baseline_ : others);
    limits_.note_need(needed);
    if (needed > static_cast<double>(limits_.memory())) limits_.grow_or_refuse("chunks", opening);

    // A stream that shares the default limit must leave room for the process's other calls.
    const auto limit = static_cast<double>(limits_.memory());
    const double usual =
        minimum().total() +
        std::max(kUsualBacklog, 1.3 * kUsualLayerBuffers * layer_size(*frame_layouts_[0]));
    MemoryAllocator memory(options_.memory ? limit - others : std::min((limit - others) / 2, usual),
                           minimum());
    allocate(memory);
    return {.arrays = arrays_,
            .limit = static_cast<std::uint64_t>(limit - baseline_),
            .memory = static_cast<std::uint64_t>(memory.allocated().total()),
            .overhead = static_cast<std::uint64_t>(memory.allocated().overhead)};
  }

 private:
  // Until allocate() raises the counts.
  MemoryCost minimum() const {
    MemoryCost sum = fixed_;
    for (std::size_t i = 0; i < arrays_.size(); ++i) {
      sum += costs_of(*frame_layouts_[i], arrays_[i]).of(arrays_[i]);
    }
    return sum;
  }

  void spill_to_fit(double room) {
    for (std::size_t i = 0; i < arrays_.size() && minimum().total() > room; ++i) {
      const double before = minimum().total();
      arrays_[i].scratch = "";
      if (minimum().total() >= before) {
        arrays_[i].scratch.reset();
      } else if (minimum().total() <= room || i + 1 < arrays_.size() || !limits_.memory_was_set()) {
        arrays_[i].scratch = scratch_for(*frame_layouts_[i]);
      }
    }
  }

  std::string scratch_for(const FrameLayout& frame_layout) const {
    std::string folder = limits_.scratch();
    const double needed = kUsualLayerBuffers * layer_size(frame_layout);
    // The array is often on the same disk.
    if (2 * needed > static_cast<double>(os::file_system(os::absolute(folder)).free_bytes)) {
      fail(
          ErrorKind::memory,
          "{}: one layer of chunks has {}, which fits neither in memory nor in {}. Use chunks that "
          "hold fewer frames.",
          frame_layout.store->name(),
          format_size(static_cast<std::uint64_t>(layer_size(frame_layout))), folder);
    }
    return folder;
  }

  // Raises one count in all arrays by turns, each as far as `most` says. The coarser levels stop
  // with the finest, since they would only wait for it.
  void raise(int LevelPlan::* count, MemoryCost ArrayCosts::* cost, MemoryAllocator& memory,
             FunctionRef<int(std::size_t)> most) {
    for (bool any = true; std::exchange(any, false);) {
      for (std::size_t i = 0; i < arrays_.size(); ++i) {
        if (arrays_[i].*count >= most(i)) continue;
        if (memory.allocate(1, costs_of(*frame_layouts_[i], arrays_[i]).*cost) == 1) {
          ++(arrays_[i].*count);
          any = true;
        } else if (i == 0 && arrays_[i].*count > 1) {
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
      return (i == 0 ? threads : ceil_div(threads, 4)) + (arrays_[i].direct ? 1 : 0);
    };
    raise(&LevelPlan::layer_buffers, &ArrayCosts::layer_buffer, memory,
          [](std::size_t /*i*/) { return 2; });
    raise(&LevelPlan::workers, &ArrayCosts::worker, memory, workers);
    raise(&LevelPlan::backlog, &ArrayCosts::upload, memory,
          [](std::size_t /*i*/) { return kMostUploads; });
    raise(&LevelPlan::layer_buffers, &ArrayCosts::layer_buffer, memory, [&](std::size_t i) {
      return arrays_[i].scratch ? kUsualLayerBuffers : kMostLayerBuffers;
    });
  }

  const std::span<const FrameLayout* const> frame_layouts_;
  CallLimits& limits_;
  const RunOptions& options_;
  MemoryCost fixed_;
  double baseline_ = 0;
  std::vector<LevelPlan> arrays_;
};

}  // namespace

StreamPlan plan_stream(std::span<const FrameLayout* const> frame_layouts, bool reads,
                       CallLimits& limits, const Call& opening) {
  return StreamPlanner(frame_layouts, reads, limits).plan(opening);
}

}  // namespace headrace::streaming
