// Converts between Zarr v3's list of codecs and our description of how chunks are encoded.
#pragma once

#include <optional>
#include <vector>

#include "base/json.h"
#include "format/metadata.h"

namespace headrace {

// A parsed codec list. The engine handles transposes, byte order and the outermost sharding itself,
// so those become members and not codecs. Axes are numbered as in the array, whatever transposes
// come before.
struct Pipeline {
  Dims order;                   // As in Metadata.
  std::optional<bool> swapped;  // Empty if the list does not say.
  std::vector<CodecPointer> codecs;

  // The remaining members apply only if the list has an outermost sharding codec.
  std::optional<ShardFormat> sharding;
  Shape chunks;
  Dims slot_order;
};

// Parses a list without knowing the array's chunk shape. If the list shards, `sharding` is set, but
// the shards' configuration is not read.
Pipeline parse_pipeline(const Json& list, int rank, const DataType& type);
// Parses the list of an array whose objects have these extents.
Pipeline parse_pipeline(const Json& list, const Shape& extents, const DataType& type,
                        const Fill& fill);
// Throws ErrorKind::invalid_argument for codecs in an order that Zarr v3 does not allow.
void check_pipeline(const Metadata& metadata);
Json pipeline_to_json(const Metadata& metadata);
// Replaces each nested shard's codec with the codecs of its inner chunks. If those compress, the
// codecs after the shard are left out.
std::vector<CodecPointer> unnested(const std::vector<CodecPointer>& codecs);

// The name and the configuration of an extension, which may be given by its name alone.
std::string extension_name(const Json& extension);
const Json& extension_configuration(const Json& extension);
// Whether the extension says "must_understand": false.
bool is_optional(const Json& extension);
// Whether this is Zarr v3's own crc32c, which appends the checksum. That of numcodecs may also put
// it first.
bool is_core_crc32c(const Codec& codec);

}  // namespace headrace
