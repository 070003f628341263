#include <atomic>
#include <mutex>

#include "engine/write.h"
#include "node/indexing/picked_region.h"

namespace headrace {
namespace {

// Runs merge_picked() on the executor. A tile is one object, and a step rewrites one of its chunks,
// starting from that chunk's old values.
class PickedWriter {
 public:
  PickedWriter(const PickedRegion& picked, const Values& given, const WriteTarget& target,
               Executor& executor)
      : picked_(picked),
        given_(given),
        region_(picked.region()),
        executor_(executor),
        call_(executor.call()),
        committer_(*region_.store, executor.jobs().limits().sync(),
                   executor.schedule().concurrency.backlog, nullptr, call_),
        objects_(target, executor.jobs().limits().sync(), committer_, call_),
        chunks_(target, {region_.metadata->fill}, objects_),
        encoded_(static_cast<std::size_t>(executor.schedule().concurrency.slots)) {
    executor.on_tick([this] { committer_.tick(); });
  }
  PickedWriter(const PickedWriter&) = delete;
  PickedWriter& operator=(const PickedWriter&) = delete;
  ~PickedWriter() { executor_.on_tick({}); }

  void run() {
    merge(region_.all(), nullptr);
    const auto merge_again = [this](std::int64_t number, ObjectPointer old) {
      merge(region_.in_object(number), std::move(old));
    };
    finish_merges(region_, committer_, merge_again, call_);
  }

 private:
  // This bypasses ObjectWriters, which would assume that the region covers a damaged shard, and
  // would replace it.
  ObjectPointer open_old(std::int64_t number) const {
    return open_object(*region_.store, *region_.metadata, number, {}, call_);
  }

  Walk touched_cells(const Box& box, const Dims& size) const {
    return {box, region_.window, {size}, [this](const Box& cell) { return picked_.touches(cell); }};
  }

  // Merges the picked values in `box`. `held` is the old object if `box` lies in one that is
  // already open, and otherwise null.
  void merge(const Box& box, ObjectPointer held) {
    const auto open = [&](const Tile& tile, const Box&, PrefetchBuffer*, Workspace&) {
      const Dims position = region_.objects(tile.box).lo;
      encoded_[tile.slot] = 0;
      objects_.merge_with(position, held ? std::move(held) : open_old(region_.number(position)));
    };
    const auto rewrite = [&](const Tile& tile, const Box& part, PrefetchBuffer*,
                             Workspace& workspace) {
      if (rewrite_chunk(part, workspace)) ++encoded_[tile.slot];
    };
    const auto keep_rest = [&](const Tile& tile, const Box&, PrefetchBuffer*,
                               Workspace& workspace) {
      const std::int64_t rest =
          region_.window.count_cells(tile.box, region_.grid.chunks) - encoded_[tile.slot];
      if (rest > 0)
        objects_.finish_chunks(objects_.open(region_.objects(tile.box).lo), rest, workspace);
    };
    const auto chunks = [&](const Box& tile) { return touched_cells(tile, region_.grid.chunks); };
    Walk tiles = touched_cells(box, region_.grid.shards);
    executor_.run({.next_tile = [&](int /*slot*/, Box& tile) { return tiles.next(tile); },
                   .phases = {{&Walk::whole, open}, {chunks, rewrite}, {&Walk::whole, keep_rest}}});
  }

  // Returns false if another writer has replaced the object meanwhile.
  bool rewrite_chunk(const Box& part, Workspace& workspace) {
    const Dims chunk = region_.window.cells(part, region_.grid.chunks).lo;
    ObjectWriters::OpenObject& object = objects_.open(region_.objects(part).lo);
    std::unique_ptr<TileBuffer> tile_buffer = take_tile_buffer();
    tile_buffer->begin(part);
    // The box is empty so that all old values are loaded: the picks need not cover the chunk even
    // where `part` does.
    chunks_.load({part.lo, part.lo}, chunk, object, *tile_buffer, workspace);
    const bool loaded = !object.lost;
    if (loaded) {
      picked_.scatter(part, tile_buffer->place_of(part, chunk), given_);
      ChunkAppender appender(objects_, region_, workspace);
      appender.enter(chunk);
      chunks_.encode(part, chunk, *tile_buffer, appender, workspace);
      appender.finish_chunks();
    }
    const std::scoped_lock lock(mutex_);
    tile_buffers_.push_back(std::move(tile_buffer));
    return loaded;
  }

  std::unique_ptr<TileBuffer> take_tile_buffer() {
    const std::scoped_lock lock(mutex_);
    if (tile_buffers_.empty())
      return std::make_unique<TileBuffer>(region_, chunks_.chunk_layout(), 1,
                                          executor_.reservation());
    std::unique_ptr<TileBuffer> tile_buffer = std::move(tile_buffers_.back());
    tile_buffers_.pop_back();
    return tile_buffer;
  }

  const PickedRegion& picked_;
  const Values& given_;
  const ArrayRegion& region_;
  Executor& executor_;
  Call& call_;
  Committer committer_;
  ObjectWriters objects_;
  const ChunkWriter chunks_;
  // For each tile slot, the chunks of its object that have been rewritten.
  std::vector<std::atomic<std::int64_t>> encoded_;

  std::mutex mutex_;                                       // Guards tile_buffers_.
  std::vector<std::unique_ptr<TileBuffer>> tile_buffers_;  // Those not in use.
};

}  // namespace

void merge_picked(const PickedRegion& picked, const Values& given, JobGroup& jobs) {
  const ArrayRegion& region = picked.region();
  region.require_current(jobs.call(), MetadataWatch::Use::write);
  require_safe_merges(*region.store, jobs.call());
  const Occupancy unknown;
  const WriteTarget target = {.region = region, .occupancy = unknown};
  Job job = write_job(MemorySource::desc(region.count, region.metadata->type.size), target);
  job.merges = true;
  job.held += picked.memory();
  Schedule schedule = jobs.plan(job);
  // Each worker has a tile buffer for one chunk, in the memory that was planned for tiles.
  Concurrency& concurrency = schedule.concurrency;
  concurrency.workers = static_cast<int>(
      std::min<std::int64_t>(concurrency.workers, concurrency.slots * schedule.tile_chunks));
  Executor executor(job, schedule, jobs, "writing");
  PickedWriter(picked, given, target, executor).run();
  executor.report_end();
}

}  // namespace headrace
