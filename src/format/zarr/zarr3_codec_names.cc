// The other way round from zarr3_codecs.cc: from our codecs to Zarr v3's list.

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "codec/registry.h"
#include "format/shard_codec.h"
#include "format/zarr/zarr3_codecs.h"

namespace headrace {
namespace {

using Role = Codec::Role;

Json extension(const std::string& name, Json configuration) {
  return {{"name", name}, {"configuration", std::move(configuration)}};
}

Json bytes_extension(bool swapped) {
  return extension("bytes", {{"endian", swapped ? "big" : "little"}});
}

Json crc32c_extension() { return {{"name", "crc32c"}}; }

Json codec_extension(const Codec& codec) {
  constexpr std::array<std::string_view, 6> kBare = {"blosc",     "gzip",       "zstd",
                                                     "vlen-utf8", "vlen-bytes", kShardCodec};
  if (is_core_crc32c(codec)) return crc32c_extension();
  // zarr-python wants a configuration for numcodecs' codecs, even if it is empty.
  return extension((std::ranges::count(kBare, codec.name()) > 0 ? "" : "numcodecs.") + codec.name(),
                   parse_json(codec.configuration(Dialect::zarr3)));
}

Json chunk_codecs(const Metadata& metadata) {
  Json list = Json::array();
  if (metadata.order != c_order(metadata.grid.rank())) {
    list.push_back(extension("transpose", {{"order", metadata.order.to_shape()}}));
  }
  const std::vector<CodecPointer>& codecs = metadata.codecs.codecs();
  auto next = codecs.begin();
  Items items = {metadata.type, metadata.swapped};
  for (; next != codecs.end() && (*next)->role() == Role::filter; ++next) {
    list.push_back(codec_extension(**next));
    items = (*next)->output(items);
  }
  const bool serialises = next != codecs.end() &&
                          ((*next)->role() == Role::serialiser || codecs_within(**next) != nullptr);
  if (!serialises) {
    const bool swaps = next != codecs.end() && (*next)->role() == Role::internal;
    list.push_back(bytes_extension(items.swapped != swaps));
    if (swaps) ++next;
  }
  for (; next != codecs.end(); ++next) list.push_back(codec_extension(**next));
  return list;
}

}  // namespace

void check_pipeline(const Metadata& metadata) {
  bool serialised = metadata.swapped;
  Items items = {metadata.type};
  for (const CodecPointer& codec : metadata.codecs.codecs()) {
    serialised |= codec->role() != Role::filter;
    if (codec->role() != Role::filter) continue;
    items = codec->output(items);
    if (serialised || items.swapped) {
      fail(ErrorKind::invalid_argument,
           "in Zarr v3 the filter {} must come before the codecs that work on bytes, and only "
           "\"bytes\" may set a byte order",
           codec->name());
    }
  }
}

Json pipeline_to_json(const Metadata& metadata) {
  Json list = chunk_codecs(metadata);
  if (!metadata.sharding) return list;
  Json index = Json::array({bytes_extension(metadata.sharding->index_swapped)});
  if (metadata.sharding->index_checksum) index.push_back(crc32c_extension());
  return Json::array({extension(
      kShardCodec, {{"chunk_shape", metadata.grid.chunks.to_shape()},
                    {"codecs", list},
                    {"index_codecs", index},
                    {"index_location", metadata.sharding->index_at_start ? "start" : "end"}})});
}

}  // namespace headrace
