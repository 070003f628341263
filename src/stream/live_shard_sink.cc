#include <map>
#include <mutex>

#include "stream/front_index.h"
#include "stream/live_shard.h"
#include "stream/object_sink.h"

namespace headrace::streaming {
namespace {

// The part of the grace that close() does not wait for.
constexpr auto kGraceCutAtClose = LiveShard::kGrace * 3 / 4;

class LiveShardSink final : public ObjectSink {
 public:
  LiveShardSink(const FrameLayout& frame_layout, const ObjectSinkOptions& options, Call& call)
      : frame_layout_(frame_layout),
        options_(options),
        call_(call),
        next_layer_(frame_layout.layers.holding(options.frames)) {}

  bool sets_aside() const override { return !frame_layout_.metadata.codecs.codecs().empty(); }

  ChunkSink& enter(const Dims& position, const LayerWrite& layer_write,
                   Workspace& /*workspace*/) override {
    LiveShard& shard = at(position);
    if (layer_write.kind == LayerWrite::Kind::flush) shard.set_aside();
    return shard;
  }

  std::int64_t publish(const LayerWrite& layer_write) override {
    const std::int64_t last = layer_write.has_chunks ? layer_write.layer : layer_write.layer - 1;
    const bool full = layer_write.kind == LayerWrite::Kind::full;
    std::map<std::int64_t, LiveShard*> touched;
    for (std::int64_t layer = next_layer_; layer <= last; ++layer) {
      frame_layout_.region.window.for_each_cell(
          frame_layout_.layers.box(layer), frame_layout_.grid().shards,
          [&](const Box& /*part*/, const Dims& position) {
            touched[frame_layout_.region.number(position)] = &at(position);
          });
    }
    // The chunks are durable before their entries, and those before the shape.
    sync(touched);
    std::vector<std::string> appeared;
    for (const auto& [number, shard] : touched) {
      if (shard->show(next_layer_, last)) appeared.push_back(shard->key());
    }
    sync(touched);
    if (options_.sync) frame_layout_.store->sync_keys(appeared);
    next_layer_ = full ? layer_write.layer + 1 : layer_write.layer;
    for (const auto& [number, shard] : touched) retire(number, *shard);
    seal_finished();
    if (layer_write.kind == LayerWrite::Kind::last)
      call_.sleep(unwanted_from_ - kGraceCutAtClose - Clock::now());
    return layer_write.end;
  }

 private:
  struct Unsealed {
    std::string path;
    Clock::time_point from;
  };

  LiveShard& at(const Dims& position) {
    const std::scoped_lock lock(mutex_);
    const std::int64_t number = frame_layout_.region.number(position);
    if (const auto found = open_.find(number); found != open_.end()) return found->second;
    return open_.try_emplace(number, frame_layout_, position, options_.frames, options_.sync, call_)
        .first->second;
  }

  void sync(const std::map<std::int64_t, LiveShard*>& shards) const {
    if (!options_.sync) return;
    std::vector<std::string> paths;
    for (const auto& [number, shard] : shards) {
      if (std::string path = shard->path(); !path.empty()) paths.push_back(std::move(path));
    }
    sync_shards(*frame_layout_.store, paths);
  }

  void retire(std::int64_t number, LiveShard& shard) {
    const Clock::time_point unwanted = shard.retire();
    unwanted_from_ = std::max(unwanted_from_, unwanted);
    const Grid& grid = frame_layout_.grid();
    const Box box = frame_layout_.cell(unravel(number, grid.objects_along), grid.shards);
    const Dims corner = each_axis(grid.rank(), [&](int axis) { return box.hi[axis] - 1; });
    if (frame_layout_.layers.holding(frame_layout_.frame_at(corner)) >= next_layer_) return;
    if (std::string path = shard.path(); !path.empty()) unsealed_.push_back({path, unwanted});
    const std::scoped_lock lock(mutex_);
    open_.erase(number);
  }

  void seal_finished() {
    const auto now = Clock::now();
    const auto due = [&](const Unsealed& shard) { return shard.from <= now; };
    for (const Unsealed& shard : unsealed_) {
      if (due(shard)) seal_shard(shard.path, frame_layout_.grid().slots(), call_);
    }
    std::erase_if(unsealed_, due);
  }

  const FrameLayout& frame_layout_;
  const ObjectSinkOptions options_;
  Call& call_;
  // These three are used by the thread that publishes.
  std::int64_t next_layer_;
  std::vector<Unsealed> unsealed_;
  Clock::time_point unwanted_from_ = Clock::now();

  std::mutex mutex_;  // Guards open_.
  std::map<std::int64_t, LiveShard> open_;
};

}  // namespace

std::unique_ptr<ObjectSink> live_shard_sink(const FrameLayout& frame_layout,
                                            const ObjectSinkOptions& options, Call& call) {
  return std::make_unique<LiveShardSink>(frame_layout, options, call);
}

}  // namespace headrace::streaming
