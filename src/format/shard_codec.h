// The codec for nested shards. The engine reads and writes the outermost shards itself. A shard
// that lies within another, or that other codecs process whole, is one chunk to the engine, and
// this codec splits it into its inner chunks.
#pragma once

#include <optional>
#include <string>

#include "format/metadata.h"

namespace headrace {

// The layout of a nested shard.
struct InnerShard {
  DataType type;
  Grid grid;  // Its shape is that of the shard, whose values are in C order.
  ShardFormat format;
  bool swapped = false;
  Chain codecs;
  // Empty if a filter has changed the type to one that cannot hold the array's fill value.
  std::optional<Fill> fill;
  std::string configuration;  // The codec's JSON, which is written back unchanged.
};

inline constexpr const char* kShardCodec = "sharding_indexed";

CodecPointer shard_codec(InnerShard shard);
// If `codec` is a shard codec, returns the codecs of its inner chunks. Otherwise null.
const Chain* codecs_within(const Codec& codec);

}  // namespace headrace
