// How a stream's encoded chunks become stored objects.
#pragma once

#include <cstdint>
#include <memory>

#include "codec/workspace.h"
#include "format/chunk_sink.h"
#include "stream/frame_layout.h"

namespace headrace::streaming {

// A request to encode and publish one layer.
struct LayerWrite {
  enum class Kind {
    full,   // The layer has all of its frames.
    flush,  // It is incomplete, and will be written again with more frames.
    last,   // It is incomplete, and the stream is closing.
  };

  Kind kind = Kind::full;
  std::int64_t layer = 0;
  std::int64_t end = 0;    // The frames before this one have arrived.
  bool has_chunks = true;  // False if there is nothing to encode, and it is only published.
  // Readers may read these chunks while they hold an array shape that ends elsewhere in the layer.
  bool shape_may_differ = false;
};

// Receives encoded chunks from the workers, and stores them as objects. The chunks of any number of
// full layers may arrive concurrently. Those of a flush arrive alone, after all earlier layer
// writes are published.
class ObjectSink {
 public:
  virtual ~ObjectSink() = default;

  // Returns where the chunks of the object at this grid position go. Thread-safe.
  virtual ChunkSink& chunk_sink_for(const Dims& object, const LayerWrite& write,
                                    Workspace& workspace) = 0;
  // Adds one uncompressed chunk to that sink, whose bytes need not all be in memory at once.
  // Thread-safe.
  virtual void add_in_pieces(const Dims& object, const ChunkSink::Chunk& chunk, NextPiece next,
                             Workspace& workspace) = 0;
  // Reports that a worker has written this many chunks to that sink. Thread-safe.
  virtual void count_written_chunks(const Dims& /*object*/, std::int64_t /*chunks*/) {}

  // Makes this layer write and all earlier ones readable, as far as the sink can. They must be
  // fully encoded. Returns how many frames are safely stored. For one thread at a time.
  virtual std::int64_t publish(const LayerWrite& write) = 0;
  // Whether a flush stores its partly filled chunks away from their final place.
  virtual bool stores_partial_chunks_apart() const { return false; }
};

struct ObjectSinkOptions {
  std::int64_t frames = 0;  // The frames that the array has at the start.
  bool is_new = false;      // The array has no objects.
  bool sync = true;
  bool direct = false;          // Bypass the page cache.
  int max_pending_commits = 1;  // Finished objects that may wait to be committed.
};

// A sink for any store. Each object appears atomically. A flush commits the incomplete objects,
// which are replaced later.
std::unique_ptr<ObjectSink> make_whole_object_sink(const FrameLayout& layout,
                                                   const ObjectSinkOptions& options, Call& call);
// A sink for local shards with a front index, which grow in place.
std::unique_ptr<ObjectSink> make_live_shard_sink(const FrameLayout& layout,
                                                 const ObjectSinkOptions& options, Call& call);

// The size of the buffer through which a flushed shard is copied into its successor, where the
// store cannot copy it itself. Each worker may hold one, so it trades memory for fewer reads.
inline constexpr std::size_t kStreamCopyBuffer = 4 * kMiB;

}  // namespace headrace::streaming
