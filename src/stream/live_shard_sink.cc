#include <map>
#include <mutex>

#include "stream/front_shard_index.h"
#include "stream/live_shard.h"
#include "stream/object_sink.h"

namespace headrace::streaming {
namespace {

// close() seals all shards, which truncates their replaced chunks away. It first waits for only a
// quarter of the grace period, as a compromise between slow readers and a prompt close.
constexpr auto kGraceSkippedAtClose = LiveShard::kGracePeriod * 3 / 4;

// Writes to LiveShards. A shard stays open until its last layer is published, and is sealed by a
// later publication, once the grace period of its replaced chunks has ended.
class LiveShardSink final : public ObjectSink {
 public:
  LiveShardSink(const FrameLayout& layout, const ObjectSinkOptions& options, Call& call)
      : layout_(layout),
        options_(options),
        call_(call),
        next_layer_(layout.layers.slab_of(options.frames)) {}

  bool stores_partial_chunks_apart() const override {
    return !layout_.metadata.codecs.codecs().empty();
  }

  ChunkSink& chunk_sink_for(const Dims& position, const LayerWrite& write,
                            Workspace& /*workspace*/) override {
    LiveShard& shard = open_shard(position);
    if (write.kind == LayerWrite::Kind::flush) shard.begin_partial_chunks();
    return shard;
  }

  void add_in_pieces(const Dims& position, const ChunkSink::Chunk& chunk, NextPiece next,
                     Workspace& /*workspace*/) override {
    open_shard(position).add_in_pieces(chunk, next);
  }

  std::int64_t publish(const LayerWrite& write) override {
    const std::int64_t last = write.has_chunks ? write.layer : write.layer - 1;
    const bool full = write.kind == LayerWrite::Kind::full;
    std::map<std::int64_t, LiveShard*> touched;
    for (std::int64_t layer = next_layer_; layer <= last; ++layer) {
      layout_.region.window.for_each_cell(layout_.layers.box(layer), layout_.grid().shards,
                                          [&](const Box& /*part*/, const Dims& position) {
                                            touched[layout_.region.number(position)] =
                                                &open_shard(position);
                                          });
    }
    // Chunks must be durable before their index entries, and the entries before the array's shape.
    sync(touched);
    std::vector<std::string> appeared;
    for (const auto& [number, shard] : touched) {
      if (shard->publish_entries(next_layer_, last)) appeared.push_back(shard->root_key());
    }
    sync(touched);
    if (options_.sync) layout_.arrays.root().sync_keys(appeared);
    next_layer_ = full ? write.layer + 1 : write.layer;
    for (const auto& [number, shard] : touched) finish_publishing(number, *shard);
    seal_due_shards();
    if (write.kind == LayerWrite::Kind::last)
      call_.sleep(replaced_chunks_expiry_ - kGraceSkippedAtClose - Clock::now());
    return write.end;
  }

 private:
  // A complete shard that is waiting for its grace period to end.
  struct UnsealedShard {
    std::string path;
    Clock::time_point seal_time;
  };

  // Returns the shard at this grid position, which is opened on first use.
  LiveShard& open_shard(const Dims& position) {
    const std::scoped_lock lock(mutex_);
    const std::int64_t number = layout_.region.number(position);
    if (const auto found = open_.find(number); found != open_.end()) return found->second;
    return open_.try_emplace(number, layout_, position, options_.frames, options_.sync, call_)
        .first->second;
  }

  void sync(const std::map<std::int64_t, LiveShard*>& shards) const {
    if (!options_.sync) return;
    std::vector<std::string> paths;
    for (const auto& [number, shard] : shards) {
      if (std::string path = shard->path(); !path.empty()) paths.push_back(std::move(path));
    }
    sync_shards(*layout_.store, paths);
  }

  // Releases the shard's replaced chunks, and closes it if its last layer has been published.
  void finish_publishing(std::int64_t number, LiveShard& shard) {
    const Clock::time_point expiry = shard.release_replaced_chunks();
    replaced_chunks_expiry_ = std::max(replaced_chunks_expiry_, expiry);
    const Grid& grid = layout_.grid();
    const Box box = layout_.cell_box(unravel(number, grid.objects_along), grid.shards);
    const Dims corner = each_axis(grid.rank(), [&](int axis) { return box.hi[axis] - 1; });
    if (layout_.layers.slab_of(layout_.frame_at(corner)) >= next_layer_) return;
    if (std::string path = shard.path(); !path.empty()) unsealed_.push_back({path, expiry});
    const std::scoped_lock lock(mutex_);
    open_.erase(number);
  }

  void seal_due_shards() {
    const auto now = Clock::now();
    const auto due = [&](const UnsealedShard& shard) { return shard.seal_time <= now; };
    std::vector<std::string> sealed;
    for (const UnsealedShard& shard : unsealed_) {
      if (!due(shard)) continue;
      seal_shard(shard.path, layout_.grid().slots(), call_);
      sealed.push_back(shard.path);
    }
    // Sealing brings both ends of a shard back into the page cache, which adds up if they are
    // small.
    if (options_.sync) sync_shards(*layout_.store, sealed);
    std::erase_if(unsealed_, due);
  }

  const FrameLayout& layout_;
  const ObjectSinkOptions options_;
  Call& call_;
  // Used only by the thread that publishes.
  std::int64_t next_layer_;  // The first layer that has not been published as full.
  std::vector<UnsealedShard> unsealed_;
  Clock::time_point replaced_chunks_expiry_ = Clock::now();

  std::mutex mutex_;  // Guards open_.
  std::map<std::int64_t, LiveShard> open_;
};

}  // namespace

std::unique_ptr<ObjectSink> make_live_shard_sink(const FrameLayout& layout,
                                                 const ObjectSinkOptions& options, Call& call) {
  return std::make_unique<LiveShardSink>(layout, options, call);
}

}  // namespace headrace::streaming
