// The two indexes of a stream's local shards.
//
// A shard whose index is at its end cannot grow while others read it. So these shards have a *front
// index* at the start of the file, without a checksum, and the array's metadata declares that one
// while the stream runs. To *seal* a shard is to add the usual *end index* after its last chunk.
//
// Invariant: every visible shard has the index that the metadata declares. A sealed shard has both,
// so the declaration may change whenever all shards are sealed: to the front before a stream
// changes any shard, and back to the end after it has sealed them all.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "format/metadata.h"
#include "store/store.h"

namespace headrace::streaming {

inline constexpr ShardFormat kFrontIndex = {.index_at_start = true, .index_checksum = false};

// Whether the metadata declares an index in the format kFrontIndex.
bool declares_front_index(const Metadata& metadata);
// Whether the array is local, and its shards have a format that allows a front index.
bool supports_front_index(const Store& store, const Metadata& metadata);
// Whether the array supports a front index, and all of its stored shards have one.
bool has_front_indexes(Store& store, const Metadata& metadata, Call& call);
// Rewrites the stored metadata to declare the front index or the end index.
void declare_index_location(Store& store, bool in_front, bool sync, Call& call);

// Writes the end index right after the shard's last chunk, and truncates the file there. Does
// nothing if the shard is already sealed or does not exist.
void seal_shard(const std::string& path, std::int64_t slots, Call& call);
// Seals all shards of the array.
void seal_shards(Store& store, const Metadata& metadata, bool sync, Call& call);
// Makes the contents of these files durable, and drops them from the page cache.
void sync_shards(Store& store, std::span<const std::string> paths);

}  // namespace headrace::streaming
