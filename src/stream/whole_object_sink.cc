#include <condition_variable>
#include <map>
#include <mutex>

#include "engine/target/committer.h"
#include "engine/target/shard_writer.h"
#include "stream/object_sink.h"

namespace headrace::streaming {
namespace {

// Builds each object as a draft, and commits it when its last chunk arrives or at a flush. After a
// flush, the object's next draft starts with the complete chunks of the stored one. Without a
// flush, frames are safe only once their whole object row is committed.
class WholeObjectSink final : public ObjectSink {
 public:
  WholeObjectSink(const FrameLayout& layout, const ObjectSinkOptions& options, Call& call)
      : layout_(layout),
        options_(options),
        staging_(layout.staging()),
        call_(call),
        safe_frames_(options.frames),
        flushed_frames_(options.frames),
        round_(new_round()) {}

  ChunkSink& chunk_sink_for(const Dims& position, const LayerWrite& /*write*/,
                            Workspace& workspace) override {
    return writer_for(position, workspace);
  }

  void add_in_pieces(const Dims& position, const ChunkSink::Chunk& chunk, NextPiece next,
                     Workspace& workspace) override {
    writer_for(position, workspace).add_in_pieces(chunk, next);
  }

  void count_written_chunks(const Dims& position, std::int64_t chunks) override {
    std::unique_lock lock(mutex_);
    const auto found = open_.find(layout_.region.number(position));
    found->second->chunks_left -= chunks;
    if (found->second->chunks_left > 0) return;
    const auto node = open_.extract(found);
    lock.unlock();
    commit(*node.mapped());
  }

  std::int64_t publish(const LayerWrite& write) override {
    const bool flushes = write.kind != LayerWrite::Kind::full;
    std::unique_lock lock(mutex_);
    if (flushes) {
      const auto unfinished = std::exchange(open_, {});
      flushed_frames_ = write.end;
      lock.unlock();
      for (const auto& [number, object] : unfinished) commit(*object);
      lock.lock();
    }
    const std::shared_ptr<CommitRound> round = std::exchange(round_, new_round());
    adder_left_.wait(lock, [&] { return round->adders == 0; });
    lock.unlock();
    // Only an erasure can conflict with another writer, since the commits are unconditional.
    if (!round->committer.finish().empty()) {
      fail(ErrorKind::changed, "{}: someone else is writing where the stream is",
           layout_.store->name());
    }
    const FrameRanges& object_rows = layout_.object_rows;
    safe_frames_ =
        std::max(safe_frames_,
                 flushes ? write.end : object_rows.first_frame(object_rows.slab_of(write.end)));
    return safe_frames_;
  }

 private:
  // The draft of an object that is still missing chunks.
  struct IncompleteObject {
    // Needs the sink's mutex.
    IncompleteObject(const WholeObjectSink& sink, const Dims& position)
        : address(sink.layout_.locate(position)),
          writer(sink.layout_.arrays.root(), sink.layout_.metadata, address.root_key,
                 {.staging = sink.staging_,
                  .durable = sink.options_.sync,
                  .uncontended = true,
                  .direct = sink.options_.direct},
                 sink.call_) {
      const std::int64_t open_layer = sink.layout_.layers.slab_of(sink.flushed_frames_);
      sink.layout_.for_each_slot(position, [&](std::int64_t slot, std::int64_t layer) {
        if (layer < open_layer) {
          kept_slots.push_back(slot);
        } else {
          ++chunks_left;
        }
      });
    }

    const ObjectAddress address;
    ShardWriter writer;
    std::int64_t chunks_left = 0;  // Guarded by the sink's mutex.
    std::mutex mutex;              // Guards kept_slots and failure.
    // The complete chunks that a flush has stored, until they are copied into the draft.
    std::vector<std::int64_t> kept_slots;
    std::exception_ptr failure;
  };

  // The commits that one publish() waits for. Objects that are finished meanwhile go to the next
  // round, so that publish() does not wait for them.
  struct CommitRound {
    CommitRound(Store& store, const ObjectSinkOptions& options, Call& call)
        : committer(store, options.sync, options.max_pending_commits, nullptr, call) {}

    Committer committer;
    int adders = 0;  // Threads inside committer.add(). Guarded by the sink's mutex.
  };

  std::shared_ptr<CommitRound> new_round() const {
    return std::make_shared<CommitRound>(layout_.arrays.root(), options_, call_);
  }

  ShardWriter& writer_for(const Dims& position, Workspace& workspace) {
    const std::int64_t number = layout_.region.number(position);
    std::unique_lock lock(mutex_);
    std::unique_ptr<IncompleteObject>& entry = open_[number];
    if (!entry) entry = std::make_unique<IncompleteObject>(*this, position);
    IncompleteObject& object = *entry;
    lock.unlock();

    const std::scoped_lock object_lock(object.mutex);
    if (object.failure) std::rethrow_exception(object.failure);
    if (object.kept_slots.empty()) return object.writer;
    try {
      const ObjectPointer old = layout_.open_stored(position, call_);
      object.writer.start_from(*old, std::exchange(object.kept_slots, {}),
                               workspace.buffer(Workspace::Use::merge, kStreamCopyBuffer));
    } catch (...) {
      object.failure = std::current_exception();
      throw;
    }
    return object.writer;
  }

  // Finishes the object's draft, and adds it to the current round.
  void commit(IncompleteObject& object) {
    const ObjectAddress& address = object.address;
    FinishedObject finished = {.key = address.root_key,
                               .prefix_size = address.root_key.size() - address.key.size(),
                               .draft = object.writer.finish(),
                               .erase = !options_.is_new};
    finished.size = finished.draft ? object.writer.size() : 0;
    std::unique_lock lock(mutex_);
    CommitRound& round = *round_;
    ++round.adders;
    lock.unlock();
    std::exception_ptr failure;
    try {
      round.committer.add(std::move(finished));
    } catch (...) {
      failure = std::current_exception();
    }
    lock.lock();
    --round.adders;
    adder_left_.notify_all();
    if (failure) std::rethrow_exception(failure);
  }

  const FrameLayout& layout_;
  const ObjectSinkOptions options_;
  const std::string staging_;
  Call& call_;
  std::int64_t safe_frames_;  // Used only by the thread that publishes.

  std::mutex mutex_;  // Guards all below.
  std::condition_variable adder_left_;
  std::int64_t flushed_frames_;
  std::map<std::int64_t, std::unique_ptr<IncompleteObject>> open_;
  std::shared_ptr<CommitRound> round_;
};

}  // namespace

std::unique_ptr<ObjectSink> make_whole_object_sink(const FrameLayout& layout,
                                                   const ObjectSinkOptions& options, Call& call) {
  return std::make_unique<WholeObjectSink>(layout, options, call);
}

}  // namespace headrace::streaming
