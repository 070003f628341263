#include "stream/front_shard_index.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "base/os/os.h"
#include "format/document.h"
#include "format/shard_index.h"
#include "format/zarr/zarr3.h"

namespace headrace::streaming {
namespace {

// From this many files on, one sync of the file system is cheaper than a sync of each.
constexpr std::size_t kMinShardsForSyncAll = 32;
// Bounds the list of paths that wait for a sync, in an array with very many shards.
constexpr std::size_t kMaxUnsyncedShards = 1024;

// The end index that a shard should have, derived from its front index.
struct ExpectedEndIndex {
  ExpectedEndIndex(const os::File& file, std::int64_t slots) : index(ShardFormat(), slots) {
    const std::size_t front_index_size = ShardIndex::stored_size(kFrontIndex, slots);
    const std::uint64_t size = file.status().size;
    valid = file.read(0, index.bytes().first(front_index_size)) == front_index_size;
    offset = front_index_size;
    for (std::int64_t slot = 0; slot < slots && valid; ++slot) {
      const auto range = index.find(slot);
      if (!range) continue;
      valid = range->offset >= front_index_size && range->offset <= size &&
              range->size <= size - range->offset;
      offset = std::max(offset, range->end());
    }
    const Bytes expected = index.seal();
    if (!valid || size != offset + expected.size()) return;
    std::vector<std::byte> found(expected.size());
    is_stored = file.read(offset, found) == found.size() && std::ranges::equal(found, expected);
  }

  ShardIndex index;
  std::uint64_t offset = 0;  // Where it belongs: right after the last chunk.
  bool valid = false;        // The front index is complete, and its chunks lie within the file.
  bool is_stored = false;    // The file already ends with it.
};

// Visits the path of each shard until `visit` returns false. Returns false if the store cannot be
// listed.
bool for_each_shard_file(Store& store, const Metadata& metadata,
                         FunctionRef<bool(const std::string&)> visit, Call& call) {
  const std::string prefix = metadata.keys.prefix({});
  const auto each = [&](const Entry& entry) {
    return !metadata.keys.position(entry.key, metadata.grid.objects_along) ||
           visit(store.name(entry.key));
  };
  return store.list({.prefix = prefix}, each, call);
}

}  // namespace

bool declares_front_index(const Metadata& metadata) {
  return metadata.sharding && metadata.sharding->index_at_start &&
         !metadata.sharding->index_checksum;
}

bool supports_front_index(const Store& store, const Metadata& metadata) {
  const auto& format = metadata.sharding;
  return store.folder() && format && !format->index_swapped &&
         format->index_at_start != format->index_checksum &&
         metadata.grid.slot_strides == c_strides(metadata.grid.slots_along);
}

bool has_front_indexes(Store& store, const Metadata& metadata, Call& call) {
  if (!supports_front_index(store, metadata)) return false;
  if (declares_front_index(metadata)) return true;
  bool all_sealed = true;
  const auto is_sealed = [&](const std::string& path) {
    const auto file = os::File::open(path);
    all_sealed = file && ExpectedEndIndex(*file, metadata.grid.slots()).is_stored;
    return all_sealed;
  };
  return for_each_shard_file(store, metadata, is_sealed, call) && all_sealed;
}

void declare_index_location(Store& store, bool in_front, bool sync, Call& call) {
  const auto rewrite = [&](const Document& old) {
    if (!old) fail(ErrorKind::not_found, "{}: the array has been removed", store.name());
    Json document = parse_json(old.text);
    static_cast<void>(parse_zarr3(document));
    Json& sharding = document["codecs"].back()["configuration"];
    sharding["index_location"] = in_front ? "start" : "end";
    sharding["index_codecs"] =
        parse_json(R"([{"name": "bytes", "configuration": {"endian": "little"}}])");
    if (!in_front) sharding["index_codecs"].push_back({{"name", "crc32c"}});
    return document_text(document, NonFinite::bare);
  };
  update_document(store, kZarr3Node, rewrite, {.durable = sync}, call);
}

void seal_shard(const std::string& path, std::int64_t slots, Call& call) {
  auto file = os::File::open(path, os::File::Use::update);
  if (!file) return;
  ExpectedEndIndex end(*file, slots);
  if (!end.valid) fail(ErrorKind::damaged, "{}: its index puts a chunk outside the shard", path);
  if (end.is_stored) return;
  const Bytes index = end.index.seal();
  file->write(end.offset, index);
  file->resize(end.offset + index.size());
  file->close();
  call.counters().bytes_written += index.size();
}

void seal_shards(Store& store, const Metadata& metadata, bool sync, Call& call) {
  std::vector<std::string> paths;
  const auto seal = [&](const std::string& path) {
    seal_shard(path, metadata.grid.slots(), call);
    if (sync) paths.push_back(path);
    if (paths.size() >= kMaxUnsyncedShards) sync_shards(store, std::exchange(paths, {}));
    return true;
  };
  if (!for_each_shard_file(store, metadata, seal, call))
    fail(ErrorKind::permission, "{}: cannot list the shards", store.name());
  sync_shards(store, paths);
}

void sync_shards(Store& store, std::span<const std::string> paths) {
  const bool are_synced = paths.size() >= kMinShardsForSyncAll && store.sync_all();
  for (const std::string& path : paths) {
    const auto file = os::File::open(path);
    if (!file) continue;
    if (!are_synced) file->sync();
    file->drop_cached({0, 0});
  }
}

}  // namespace headrace::streaming
