#include "format/zarr/zarr3.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "base/json.h"
#include "base/strings.h"
#include "format/fill_value.h"
#include "format/zarr/zarr3_codecs.h"
#include "format/zarr/zarr3_type.h"
#include "format/zarr/zarr_json.h"

namespace headrace {
namespace {

// An unknown field may change what the bytes mean, unless it says that it does not.
void refuse_unknown_fields(const Json& document) {
  constexpr std::array<std::string_view, 10> kKnown = {
      "zarr_format", "node_type", "shape",      "data_type",       "chunk_grid",
      "fill_value",  "codecs",    "attributes", "dimension_names", "chunk_key_encoding"};
  for (const auto& [key, value] : document.items()) {
    if (std::ranges::count(kKnown, key) > 0 || value.empty()) continue;
    if (key == "storage_transformers" && value.is_array()) {
      for (const Json& transformer : value) {
        if (is_optional(transformer)) continue;
        fail(ErrorKind::unsupported, "'{:.80}', in storage_transformers, is not supported",
             extension_name(transformer));
      }
    } else if (!is_optional(value)) {
      fail(ErrorKind::unsupported,
           R"(the field "{:.80}" is not supported, and does not say "must_understand": false)",
           key);
    }
  }
}

ChunkKeys parse_keys(const Json& encoding) {
  const std::string name = extension_name(encoding);
  if (name != "default" && name != "v2") {
    fail(ErrorKind::unsupported, "the chunk_key_encoding '{:.80}' is not supported", name);
  }
  ChunkKeys keys = {.leading_c = name == "default", .separator = name == "default" ? '/' : '.'};
  if (const Json* separator = find_member(extension_configuration(encoding), "separator")) {
    keys.separator = parse_separator(*separator);
  }
  return keys;
}

Shape parse_outer_chunks(const Json& grid, const Shape& shape) {
  const std::string name = extension_name(grid);
  if (name == "rectilinear") {
    fail(ErrorKind::unsupported,
         "a rectilinear chunk_grid can only be read. Copy the array to change it.");
  }
  if (name != "regular") {
    fail(ErrorKind::unsupported, "the chunk_grid '{:.80}' is not supported", name);
  }
  Shape extents = parse_chunk_extents(member(extension_configuration(grid), "chunk_shape"), shape,
                                      "chunk_shape");
  if (extents.size() != shape.size()) {
    fail(ErrorKind::damaged, "the chunk_shape has {}, but the shape has {}",
         counted_axes(extents.size()), shape.size());
  }
  return extents;
}

Fill parse_document_fill(const Json& document, const DataType& type) {
  const Json* fill = find_member(document, "fill_value");
  return fill == nullptr ? Fill({}, type) : parse_fill(*fill, type);
}

// If a record's fill value is given as bytes, the specification says that they have the byte order
// of the chunks, but zarr-python always writes them little-endian. This throws if the two readings
// differ.
void refuse_ambiguous_fill(const Json& document, const Metadata& metadata) {
  const Json* fill = find_member(document, "fill_value");
  const std::vector<CodecPointer> codecs = unnested(metadata.codecs.codecs());
  if (fill == nullptr || codecs.empty() || codecs[0]->role() != Codec::Role::internal) return;
  if (parse_fill(*fill, metadata.type, RecordLayout::big_endian(metadata.type)) != metadata.fill) {
    fail(ErrorKind::damaged,
         "the fill_value of these big-endian records could be in either byte order. Give it as an "
         "object with a value for each field.");
  }
}

}  // namespace

Metadata parse_zarr3(const Json& document) {
  if (as_integer(member(document, "zarr_format"), "zarr_format") != 3) {
    fail(ErrorKind::unsupported, "\"zarr_format\" is {}, not 3",
         dump_json(document["zarr_format"]));
  }
  if (member(document, "node_type") != "array") {
    fail(ErrorKind::damaged, R"("node_type" must be "array" or "group")");
  }
  refuse_unknown_fields(document);
  Metadata metadata;
  metadata.type = parse_zarr3_type(member(document, "data_type"));
  const std::size_t size = metadata.type.size;
  const Shape shape = parse_extents(member(document, "shape"), "shape");
  check_shape(shape, size);
  const int rank = static_cast<int>(shape.size());
  Shape outer = parse_outer_chunks(member(document, "chunk_grid"), shape);

  metadata.fill_stated = find_member(document, "fill_value") != nullptr;
  metadata.fill = parse_document_fill(document, metadata.type);

  // The drafts of the specification let the list be left out.
  const Json* codecs = find_member(document, "codecs");
  Pipeline pipeline = parse_pipeline(codecs == nullptr ? Json::array() : *codecs, outer,
                                     metadata.type, metadata.fill);
  // On an empty axis, a shard extent of zero was read as one. It must still hold whole chunks.
  for (int axis = 0; axis < rank && pipeline.sharding; ++axis) {
    if (shape[axis] == 0) outer[axis] = std::max(outer[axis], pipeline.chunks[axis]);
  }
  metadata.order = pipeline.order;
  // The first versions of the specification made little-endian the default.
  metadata.swapped = metadata.type.swap_size() > 1 && pipeline.swapped.value_or(false);
  metadata.sharding = pipeline.sharding;
  metadata.grid = Grid(shape, pipeline.sharding ? pipeline.chunks : outer, outer, pipeline.order,
                       pipeline.slot_order, size);
  metadata.codecs = Chain(std::move(pipeline.codecs), metadata.grid.chunks.product() * size);
  metadata.keys = parse_keys(member(document, "chunk_key_encoding"));
  refuse_ambiguous_fill(document, metadata);

  if (const Json* listed = find_member(document, "dimension_names");
      listed != nullptr && !listed->empty()) {
    const auto names = parse_names(*listed, rank);
    if (!names)
      fail(ErrorKind::damaged, "\"dimension_names\" must hold a name or null for each axis");
    metadata.dims = *names;
  }
  metadata.attributes = attributes_text(find_member(document, "attributes"));
  return metadata;
}

void check_zarr3(const Metadata& metadata) {
  zarr3_type_to_json(metadata.type);
  check_pipeline(metadata);
}

Json zarr3_document(const Metadata& metadata) {
  Json document = {
      {"zarr_format", 3},
      {"node_type", "array"},
      {"shape", metadata.grid.shape.to_shape()},
      {"data_type", zarr3_type_to_json(metadata.type)},
      {"chunk_grid",
       {{"name", "regular"},
        {"configuration", {{"chunk_shape", metadata.grid.shards.to_shape()}}}}},
      {"chunk_key_encoding",
       {{"name", metadata.keys.leading_c ? "default" : "v2"},
        {"configuration", {{"separator", std::string(1, metadata.keys.separator)}}}}},
      {"fill_value", fill_to_json(metadata.fill, metadata.type, Format::zarr3)},
      {"codecs", pipeline_to_json(metadata)},
  };
  if (!metadata.dims.empty()) document["dimension_names"] = names_to_json(metadata.dims);
  // Last, because an object copies its members as it grows.
  document["attributes"] = parse_json(metadata.attributes);
  return document;
}

}  // namespace headrace
