#include <condition_variable>
#include <map>
#include <mutex>

#include "engine/target/committer.h"
#include "engine/target/shard_writer.h"
#include "stream/object_sink.h"

namespace headrace::streaming {
namespace {

class WholeObjectSink final : public ObjectSink {
 public:
  WholeObjectSink(const FrameLayout& frame_layout, const ObjectSinkOptions& options, Call& call)
      : frame_layout_(frame_layout),
        options_(options),
        call_(call),
        stored_(options.frames),
        flushed_(options.frames),
        round_(new_round()) {}

  ChunkSink& enter(const Dims& position, const LayerWrite& /*layer_write*/,
                   Workspace& workspace) override {
    const std::int64_t number = frame_layout_.region.number(position);
    std::unique_lock lock(mutex_);
    std::unique_ptr<Growing>& held = open_[number];
    if (!held) held = std::make_unique<Growing>(*this, position);
    Growing& object = *held;
    lock.unlock();

    const std::scoped_lock own(object.mutex);
    if (object.failure) std::rethrow_exception(object.failure);
    if (object.kept.empty()) return object.writer;
    try {
      const ObjectPointer old =
          open_object(*frame_layout_.store, frame_layout_.metadata, number, {}, call_);
      object.writer.go_on_from(*old, std::exchange(object.kept, {}),
                               workspace.buffer(Workspace::Use::merge, kStreamCopyBuffer));
    } catch (...) {
      object.failure = std::current_exception();
      throw;
    }
    return object.writer;
  }

  void settle(const Dims& position, std::int64_t chunks) override {
    std::unique_lock lock(mutex_);
    const auto found = open_.find(frame_layout_.region.number(position));
    found->second->chunks_left -= chunks;
    if (found->second->chunks_left > 0) return;
    const auto node = open_.extract(found);
    lock.unlock();
    hand_over(*node.mapped());
  }

  std::int64_t publish(const LayerWrite& layer_write) override {
    const bool flushes = layer_write.kind != LayerWrite::Kind::full;
    std::unique_lock lock(mutex_);
    if (flushes) {
      const auto unfinished = std::exchange(open_, {});
      flushed_ = layer_write.end;
      lock.unlock();
      for (const auto& [number, object] : unfinished) hand_over(*object);
      lock.lock();
    }
    const std::shared_ptr<Round> round = std::exchange(round_, new_round());
    left_.wait(lock, [&] { return round->users == 0; });
    lock.unlock();
    // Another writer can get in the way only of erasing.
    if (!round->committer.finish().empty()) {
      fail(ErrorKind::changed, "{}: someone else is writing where the stream is",
           frame_layout_.store->name());
    }
    const FramePartition& rows = frame_layout_.rows;
    stored_ = std::max(stored_,
                       flushes ? layer_write.end : rows.first_frame(rows.holding(layer_write.end)));
    return stored_;
  }

 private:
  struct Growing {
    // Needs the sink's mutex.
    Growing(const WholeObjectSink& sink, const Dims& position)
        : writer(*sink.frame_layout_.store, sink.frame_layout_.metadata,
                 sink.frame_layout_.metadata.keys.key(position),
                 {.staging = kStreamStaging,
                  .durable = sink.options_.sync,
                  .uncontended = true,
                  .direct = sink.options_.direct},
                 sink.call_) {
      const std::int64_t open_layer = sink.frame_layout_.layers.holding(sink.flushed_);
      sink.frame_layout_.for_each_slot(position, [&](std::int64_t slot, std::int64_t layer) {
        if (layer < open_layer) {
          kept.push_back(slot);
        } else {
          ++chunks_left;
        }
      });
    }

    ShardWriter writer;
    std::int64_t chunks_left = 0;    // Guarded by the sink's mutex.
    std::mutex mutex;                // Guards these two.
    std::vector<std::int64_t> kept;  // Slots that a flush has stored for good.
    std::exception_ptr failure;
  };

  // The commits that one publish() waits for, while later ones go to the next round.
  struct Round {
    Round(Store& store, const ObjectSinkOptions& options, Call& call)
        : committer(store, options.sync, options.backlog, nullptr, call) {}

    Committer committer;
    int users = 0;  // Guarded by the sink's mutex.
  };

  std::shared_ptr<Round> new_round() const {
    return std::make_shared<Round>(*frame_layout_.store, options_, call_);
  }

  void hand_over(Growing& object) {
    FinishedObject finished = {
        .key = object.writer.key(), .draft = object.writer.finish(), .erase = !options_.fresh};
    finished.size = finished.draft ? object.writer.size() : 0;
    std::unique_lock lock(mutex_);
    Round& round = *round_;
    ++round.users;
    lock.unlock();
    std::exception_ptr failure;
    try {
      round.committer.add(std::move(finished));
    } catch (...) {
      failure = std::current_exception();
    }
    lock.lock();
    --round.users;
    left_.notify_all();
    if (failure) std::rethrow_exception(failure);
  }

  const FrameLayout& frame_layout_;
  const ObjectSinkOptions options_;
  Call& call_;
  std::int64_t stored_;  // Used by the thread that publishes.

  std::mutex mutex_;  // Guards all below.
  std::condition_variable left_;
  std::int64_t flushed_;
  std::map<std::int64_t, std::unique_ptr<Growing>> open_;
  std::shared_ptr<Round> round_;
};

}  // namespace

std::unique_ptr<ObjectSink> whole_object_sink(const FrameLayout& frame_layout,
                                              const ObjectSinkOptions& options, Call& call) {
  return std::make_unique<WholeObjectSink>(frame_layout, options, call);
}

}  // namespace headrace::streaming
