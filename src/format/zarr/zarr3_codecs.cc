#include "format/zarr/zarr3_codecs.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "base/strings.h"
#include "codec/registry.h"
#include "format/fill_value.h"
#include "format/record_layout.h"
#include "format/shard_codec.h"
#include "format/zarr/value_filter.h"
#include "format/zarr/zarr3_type.h"
#include "format/zarr/zarr_json.h"

namespace headrace {
namespace {

using Role = Codec::Role;

// Bounds the recursion on hostile metadata.
constexpr int kMaxShardDepth = 8;

// Describes the chunk that a list of codecs encodes.
struct ListInput {
  DataType type;
  // Empty if the chunk shape is not known. The configuration of shards is then not read.
  std::optional<Shape> extents = {};
  std::optional<Fill> fill = {};
  int depth = 0;  // How many shards are around it.
};

void parse_list(const Json& list, const ListInput& chunk, Pipeline& pipeline);

Pipeline start_pipeline(int rank) { return {.order = c_order(rank), .slot_order = c_order(rank)}; }

// Returns the Dims whose entry i is order[places[i]].
template <typename Places>
Dims permuted(const Dims& order, const Places& places) {
  return each_axis(order.rank(), [&](int axis) { return order[static_cast<int>(places[axis])]; });
}

void transpose(const Json& given, Dims& order) {
  if (given == "C") return;
  if (given == "F") return std::reverse(order.begin(), order.end());
  const Shape axes = parse_extents(given, "order");
  if (!std::ranges::is_permutation(axes, c_order(order.rank()))) {
    fail(ErrorKind::damaged, "the transpose order {:.80} does not list the {} once each",
         dump_json(given), counted_axes(order.rank()));
  }
  order = permuted(order, axes);
}

// We apply a transpose or sharding before the filters that precede it in the list. That is correct
// only for filters that treat each value separately, so this throws for the others.
void require_pointwise(const Pipeline& pipeline, std::string_view later, bool keeps_order) {
  for (const CodecPointer& codec : pipeline.codecs) {
    if (codec->name() == "packbits" || (codec->name() == "delta" && !keeps_order)) {
      fail(ErrorKind::unsupported, "the codec '{}' after '{}' is not supported", later,
           codec->name());
    }
  }
}

std::optional<bool> parse_endian(const Json& configuration) {
  const Json* endian = find_member(configuration, "endian");
  if (endian == nullptr) return std::nullopt;
  if (*endian != "little" && *endian != "big") {
    fail(ErrorKind::damaged, R"("endian" must be "little" or "big", not {:.80})",
         dump_json(*endian));
  }
  return *endian == "big";
}

// The engine swaps the bytes of plain values itself. Records and filtered values need a codec.
void set_endian(std::optional<bool> big, const DataType& type, Pipeline& pipeline) {
  if (pipeline.codecs.empty() && type.kind != DataType::Kind::record) {
    pipeline.swapped = big;
    return;
  }
  const ItemType items = output_of(pipeline.codecs, {type});
  if (items.swapped == big.value_or(false)) return;
  if (CodecPointer swap = RecordLayout::big_endian(items.type).codec()) {
    pipeline.codecs.push_back(std::move(swap));
  }
}

struct IndexFormat {
  ShardFormat format;
  Dims slot_order;
};

IndexFormat parse_index(const Json& configuration, int rank) {
  if (rank == kMaxRank)
    fail(ErrorKind::unsupported, "a sharded array must have under {} axes", rank);
  const Json* location = find_member(configuration, "index_location");
  if (location != nullptr && *location != "start" && *location != "end") {
    fail(ErrorKind::damaged, R"("index_location" must be "start" or "end")");
  }
  IndexFormat form = {{.index_at_start = location != nullptr && *location == "start"},
                      c_order(rank)};
  // Drafts of the specification had only the default index. Any other will fail its checksum.
  const Json* list = find_member(configuration, "index_codecs");
  if (list == nullptr) return form;

  const Pipeline index = parse_pipeline(*list, rank + 1, {DataType::Kind::unsigned_integer, 8});
  form.format.index_swapped = index.swapped.value_or(false);
  form.format.index_checksum = index.codecs.size() == 1 && is_core_crc32c(*index.codecs[0]);
  if (index.sharding || index.order[rank] != rank ||
      (!form.format.index_checksum && !index.codecs.empty())) {
    fail(ErrorKind::unsupported,
         "the index_codecs {:.200} are not supported: only bytes, crc32c and a transpose of the "
         "chunks are",
         dump_json(*list));
  }
  form.slot_order = permuted(form.slot_order, index.order);
  return form;
}

// The inner chunk shape, like the index, lists its axes as the preceding transposes left them.
Shape parse_inner_shape(const Json& configuration, int rank) {
  Shape inner = parse_extents(member(configuration, "chunk_shape"), "chunk_shape");
  if (std::ssize(inner) != rank) {
    fail(ErrorKind::damaged, "the inner chunk_shape has {}, but the array has {}",
         counted_axes(inner.size()), rank);
  }
  return inner;
}

void parse_outer_shards(const Json& configuration, ListInput chunk, Pipeline& pipeline) {
  const int rank = pipeline.order.rank();
  const IndexFormat index = parse_index(configuration, rank);
  pipeline.sharding = index.format;
  pipeline.slot_order = permuted(pipeline.order, index.slot_order);
  const Shape inner = parse_inner_shape(configuration, rank);
  pipeline.chunks = inner;
  for (int axis = 0; axis < rank; ++axis) pipeline.chunks[pipeline.order[axis]] = inner[axis];
  chunk.extents = pipeline.chunks;
  chunk.depth += 1;
  parse_list(member(configuration, "codecs"), chunk, pipeline);
}

// After one of numcodecs' filters, zarr-python gives the codecs the array's fill value, not what
// the filter makes of it.
std::optional<Fill> fill_after(const std::vector<CodecPointer>& filters, const ListInput& chunk) {
  if (!chunk.fill) return std::nullopt;
  const DataType type = output_of(filters, {chunk.type}).type;
  try {
    if (std::ranges::all_of(filters, [](const auto& codec) { return is_value_filter(*codec); }))
      return filtered_fill(filters, *chunk.fill).value_or(*chunk.fill);
    if (type == chunk.type) return chunk.fill;
    return parse_fill(fill_to_json(*chunk.fill, chunk.type, Format::zarr2), type);
  } catch (const Error&) {
    return std::nullopt;
  }
}

CodecPointer parse_inner_shards(const Json& configuration, const ListInput& chunk,
                                const Shape& extents, const Pipeline& outer) {
  if (chunk.depth == kMaxShardDepth) {
    fail(ErrorKind::unsupported, "shards are nested more than {} deep", kMaxShardDepth);
  }
  const int rank = outer.order.rank();
  const IndexFormat index = parse_index(configuration, rank);
  const DataType type = output_of(outer.codecs, {chunk.type}).type;
  const Shape shape = permuted(Dims(extents), outer.order).to_shape();
  const Shape chunks = parse_inner_shape(configuration, rank);
  const std::optional<Fill> fill = fill_after(outer.codecs, chunk);
  Pipeline inner = start_pipeline(rank);
  parse_list(member(configuration, "codecs"), {type, chunks, fill, chunk.depth + 1}, inner);
  const Grid grid(shape, chunks, shape, inner.order, index.slot_order, type.size);
  return shard_codec({.type = type,
                      .grid = grid,
                      .format = index.format,
                      .swapped = type.swap_size() > 1 && inner.swapped.value_or(false),
                      .codecs = Chain(std::move(inner.codecs), grid.chunks.product() * type.size),
                      .fill = fill,
                      .configuration = dump_json(configuration)});
}

void parse_sharding(const Json& configuration, const ListInput& chunk, bool last,
                    Pipeline& pipeline) {
  if (!chunk.extents) {
    pipeline.sharding.emplace();
  } else if (chunk.depth == 0 && last && pipeline.codecs.empty()) {
    parse_outer_shards(configuration, chunk, pipeline);
  } else {
    require_pointwise(pipeline, kShardCodec, /*keeps_order=*/true);
    if (!pipeline.codecs.empty()) set_endian(/*big=*/false, chunk.type, pipeline);
    pipeline.codecs.push_back(parse_inner_shards(configuration, chunk, *chunk.extents, pipeline));
  }
}

// Returns null for a codec that we lack, if it is marked as optional.
CodecPointer parse_other(const Json& codec, const std::string& name, const ItemType& input) {
  try {
    // Zarr v3's own codec of this name is not that of numcodecs.
    if (name == "packbits" && find_member(codec, "id") == nullptr) {
      fail(ErrorKind::unsupported,
           "the codec 'packbits' is not supported, only 'numcodecs.packbits'");
    }
    const Json* given = find_member(codec, "configuration");
    if (name == "scale_offset")
      return scale_offset_codec(given == nullptr ? Json::object() : *given, input.type);
    if (name == "cast_value") {
      const Json& configuration = member(codec, "configuration");
      return cast_value_codec(configuration, input.type,
                              parse_zarr3_type(member(configuration, "data_type")));
    }
    return make_codec(name, extension_configuration(codec), input);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::unsupported || !is_optional(codec)) throw;
    return nullptr;
  }
}

void parse_list(const Json& list, const ListInput& chunk, Pipeline& pipeline) {
  if (!list.is_array()) fail(ErrorKind::damaged, "\"codecs\" must be a list");
  check_codec_count(list.size());
  bool serialised = false;
  for (const Json& codec : list) {
    const std::string name = extension_name(codec);
    const Json& configuration = extension_configuration(codec);
    const bool serialises = name == "bytes" || name == "endian" || name == kShardCodec;
    const bool takes_values = name == "transpose" || name == "scale_offset" || name == "cast_value";
    if (serialised && (serialises || takes_values)) {
      fail(ErrorKind::damaged, "the codec '{}' comes after the values have become bytes", name);
    }
    if (name == "transpose") {
      const Dims before = pipeline.order;
      transpose(member(configuration, "order"), pipeline.order);
      require_pointwise(pipeline, name, pipeline.order == before);
    } else if (name == kShardCodec) {
      parse_sharding(configuration, chunk, &codec == &list.back(), pipeline);
    } else if (serialises) {
      set_endian(parse_endian(configuration), chunk.type, pipeline);
    } else {
      ItemType input = output_of(pipeline.codecs, {chunk.type, pipeline.swapped.value_or(false)});
      // A new array's list may leave its serialiser out.
      if (input.type.variable() && name.find("vlen-") == std::string::npos) input = {};
      if (CodecPointer made = parse_other(codec, name, input)) {
        serialised |= made->role() != Role::filter;
        pipeline.codecs.push_back(std::move(made));
      }
    }
    serialised |= serialises;
  }
  if (chunk.extents) check_serialiser(chunk.type, unnested(pipeline.codecs));
}

// The rest of this namespace converts the other way: from our codecs to the list.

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
  const bool is_bare = std::ranges::count(kBare, codec.name()) > 0 || is_value_filter(codec);
  // zarr-python wants a configuration for numcodecs' codecs, even if it is empty.
  return extension((is_bare ? "" : "numcodecs.") + codec.name(),
                   parse_json(codec.configuration(Dialect::zarr3)));
}

Json chunk_codecs(const Metadata& metadata) {
  Json list = Json::array();
  if (metadata.order != c_order(metadata.grid.rank())) {
    list.push_back(extension("transpose", {{"order", metadata.order.to_shape()}}));
  }
  const std::vector<CodecPointer>& codecs = metadata.codecs.codecs();
  auto next = codecs.begin();
  ItemType items = {metadata.type, metadata.swapped};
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

std::string extension_name(const Json& extension) {
  return as_string(extension.is_string() ? extension : member(extension, "name"), "name");
}

const Json& extension_configuration(const Json& extension) {
  const Json* configuration = find_member(extension, "configuration");
  // Looking in the extension itself finds nothing, unless it is spelled the Zarr v2 way.
  return *(configuration == nullptr ? &extension : configuration);
}

bool is_optional(const Json& extension) {
  const Json* required = find_member(extension, "must_understand");
  return required != nullptr && *required == false;
}

bool is_core_crc32c(const Codec& codec) {
  if (codec.name() != "crc32c") return false;
  const Json configuration = parse_json(codec.configuration(Dialect::zarr3));
  const Json* location = find_member(configuration, "location");
  return location == nullptr || *location == "end";
}

Pipeline parse_pipeline(const Json& list, int rank, const DataType& type) {
  Pipeline pipeline = start_pipeline(rank);
  parse_list(list, {type}, pipeline);
  return pipeline;
}

Pipeline parse_pipeline(const Json& list, const Shape& extents, const DataType& type,
                        const Fill& fill) {
  Pipeline pipeline = start_pipeline(static_cast<int>(extents.size()));
  parse_list(list, {type, extents, fill}, pipeline);
  return pipeline;
}

std::vector<CodecPointer> unnested(const std::vector<CodecPointer>& codecs) {
  std::vector<CodecPointer> flat;
  for (const CodecPointer& codec : codecs) {
    const Chain* within = codecs_within(*codec);
    if (within == nullptr) {
      flat.push_back(codec);
      continue;
    }
    const std::vector<CodecPointer> inner = unnested(within->codecs());
    flat.insert(flat.end(), inner.begin(), inner.end());
    if (std::ranges::count(inner, Role::compressor, &Codec::role) > 0) break;
  }
  return flat;
}

void check_pipeline(const Metadata& metadata) {
  bool serialised = metadata.swapped;
  ItemType items = {metadata.type};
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
