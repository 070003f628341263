// How a stream's encoded chunks become stored objects.
#pragma once

#include <cstdint>
#include <memory>

#include "codec/workspace.h"
#include "format/chunk_sink.h"
#include "stream/frame_layout.h"

namespace headrace::streaming {

// One layer on its way to the store.
struct LayerWrite {
  enum class Kind {
    full,
    flush,  // All frames so far are to be stored, and the layer will come again.
    last,   // The same, but it will not.
  };

  Kind kind = Kind::full;
  std::int64_t layer = 0;
  std::int64_t end = 0;  // The frames before this one have come.
  bool has_chunks = true;
  // Readers may meet its chunks while they hold a shape that ends elsewhere in the layer.
  bool shape_may_differ = false;
};

// The chunks of any number of full layer writes may come at once. Those of another kind come alone,
// once all earlier layer writes are published.
class ObjectSink {
 public:
  virtual ~ObjectSink() = default;

  // For workers: where the chunks of the object at this position go,
  virtual ChunkSink& chunk_sink_for(const Dims& object, const LayerWrite& write,
                                    Workspace& workspace) = 0;
  // and that so many have gone there.
  virtual void count_written_chunks(const Dims& /*object*/, std::int64_t /*chunks*/) {}

  // For one thread at a time, once this layer write and all before it are encoded. Returns how many
  // frames can now be read, whatever befalls the process.
  virtual std::int64_t publish(const LayerWrite& write) = 0;
  // Whether a flush stores its chunks apart from where they belong in the end.
  virtual bool stores_partial_chunks_apart() const { return false; }
};

struct ObjectSinkOptions {
  std::int64_t frames = 0;  // That the array has at the start.
  bool is_new = false;      // It has no objects.
  bool sync = true;
  bool direct = false;
  int max_pending_commits = 1;  // Objects on their way at a time.
};

// For any store: an object appears whole, and a flush in the middle of it replaces it.
std::unique_ptr<ObjectSink> make_whole_object_sink(const FrameLayout& layout,
                                                   const ObjectSinkOptions& options, Call& call);
// For local shards with their index in front, which grow where they lie.
std::unique_ptr<ObjectSink> make_live_shard_sink(const FrameLayout& layout,
                                                 const ObjectSinkOptions& options, Call& call);

// The folder in the array for a stream's drafts and its record.
inline constexpr const char* kStreamStaging = ".headrace-stream";
// The buffer through which a shard is copied where the store cannot do that itself.
inline constexpr std::size_t kStreamCopyBuffer = 4 * kMiB;

}  // namespace headrace::streaming
