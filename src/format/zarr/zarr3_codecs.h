#pragma once

#include <optional>
#include <vector>

#include "base/json.h"
#include "format/metadata.h"

namespace headrace {

// What a Zarr v3 codec list comes to, with every axis numbered as in the array.
struct Pipeline {
  Dims order;
  std::optional<bool> swapped;  // Empty if the list does not say.
  std::vector<CodecPointer> codecs;

  // If the list shards:
  std::optional<ShardFormat> sharding;
  Shape chunks;
  Dims slot_order;
};

// For a list that is not yet an array's. Of shards, it says only that there are some.
Pipeline parse_pipeline(const Json& list, int rank, const DataType& type);
// For an array whose objects have these extents.
Pipeline parse_pipeline(const Json& list, const Shape& extents, const DataType& type,
                        const Fill& fill);
// Throws ErrorKind::invalid_argument for codecs in an order that Zarr v3 does not allow.
void check_pipeline(const Metadata& metadata);
Json pipeline_to_json(const Metadata& metadata);
// Where a chunk is itself a shard, the codecs of the innermost chunks. Otherwise `codecs`.
std::vector<CodecPointer> unnested(const std::vector<CodecPointer>& codecs);

// The name and the configuration of an extension, which may be given by its name alone.
std::string extension_name(const Json& extension);
const Json& extension_configuration(const Json& extension);
// Whether it says that a reader need not understand it.
bool is_optional(const Json& extension);
// Unlike that of numcodecs, Zarr v3's own always comes last.
bool is_core_crc32c(const Codec& codec);

}  // namespace headrace
