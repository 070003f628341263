// The engine reads and writes the outermost shards itself. A shard that lies within another, or
// that other codecs see whole, is one chunk to it, which this codec takes apart.
#pragma once

#include <optional>
#include <string>

#include "format/metadata.h"

namespace headrace {

struct InnerShard {
  DataType type;
  Grid grid;  // Its shape is that of the shard, whose values are in C order.
  ShardFormat format;
  bool swapped = false;
  Chain codecs;
  // Empty if a filter has changed the type to one that cannot hold the array's fill value.
  std::optional<Fill> fill;
  std::string configuration;
};

inline constexpr const char* kShardCodec = "sharding_indexed";

CodecPointer shard_codec(InnerShard shard);
// The codecs of its chunks, or null if it is another codec.
const Chain* codecs_within(const Codec& codec);

}  // namespace headrace
