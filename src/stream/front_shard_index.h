// A shard with its index at the end cannot grow under a reader's eyes. So a stream's local shards
// have one in front, which the array's metadata names while the stream runs. A sealed shard has the
// usual one at its end too, and is sound by either account.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "format/metadata.h"
#include "store/store.h"

namespace headrace::streaming {

inline constexpr ShardFormat kFrontIndex = {.index_at_start = true, .index_checksum = false};

// Whether the metadata names an index in front.
bool declares_front_index(const Metadata& metadata);
// Whether the array is local and sharded, in a form that can have one.
bool supports_front_index(const Store& store, const Metadata& metadata);
// Whether it does, and all of its shards have one.
bool has_front_indexes(Store& store, const Metadata& metadata, Call& call);
// Changes which of the two the stored metadata names.
void declare_index_location(Store& store, bool in_front, bool sync, Call& call);

// Ends the file with the usual index, right after its last chunk.
void seal_shard(const std::string& path, std::int64_t slots, Call& call);
// The same for all that are not sealed yet.
void seal_shards(Store& store, const Metadata& metadata, bool sync, Call& call);
void sync_shards(Store& store, std::span<const std::string> paths);

}  // namespace headrace::streaming
