#include "format/n5/n5.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "codec/registry.h"
#include "format/zarr/zarr_json.h"
#include "headrace/text.h"

namespace headrace {
namespace {

using Kind = DataType::Kind;

constexpr std::array<std::string_view, 6> kReservedKeys = {
    "n5", "dimensions", "blockSize", "dataType", "compression", "compressionType"};
// TensorStore and Neuroglancer take it for the dimension names.
constexpr const char* kAxes = "axes";
// Java's arrays and the block's header count in 32 bits.
constexpr double kMaxBlockSize = 0x1p31;

// Java's lz4 is a stream of blocks, whose "blockSize" is at least 64. z5 writes one bare block,
// which Java cannot read, and puts its compression level in "blockSize".
constexpr int kMinLz4BlockSize = 64;
constexpr int kDefaultLz4BlockSize = 65536;
constexpr int kLz4LevelOfZ5 = 6;

template <typename List>
List reversed(List list) {
  std::ranges::reverse(list);
  return list;
}

bool has_type(const DataType& type) {
  return type.kind == Kind::signed_integer || type.kind == Kind::unsigned_integer ||
         (type.kind == Kind::floating && type.size >= 4);
}

Json setting(const Json& compression, const char* key, const Json& fallback) {
  const Json* given = find_member(compression, key);
  return given != nullptr ? *given : fallback;
}

DimensionNames names_of_axes(const Json& axes, int rank) {
  DimensionNames names = reversed(parse_names(axes, rank).value_or(DimensionNames()));
  std::ranges::replace(names, std::optional<std::string>(""), std::nullopt);
  return names;
}

bool repeats_a_name(const DimensionNames& names) {
  return std::ranges::any_of(
      names, [&](const auto& name) { return name && std::ranges::count(names, name) > 1; });
}

// Null if N5 has nothing like it.
Json compression_of(const Codec& codec) {
  const std::string name = codec.name();
  const Json own = parse_json(codec.configuration(Dialect::zarr2));
  if (name == "gzip" || name == "zlib") {
    return {{"type", "gzip"}, {"level", own["level"]}, {"useZlib", name == "zlib"}};
  }
  if (name == "bz2") return {{"type", "bzip2"}, {"blockSize", own["level"]}};
  if (name == "lzma") {
    // The upper bits hold xz's "extreme" flag, which N5 cannot express.
    return {{"type", "xz"}, {"preset", as_integer(setting(own, "preset", 6), "preset") % 16}};
  }
  if (name == "lz4" || name == "lz4_block_stream") {
    return {{"type", "lz4"}, {"blockSize", setting(own, "blockSize", kDefaultLz4BlockSize)}};
  }
  if (name == "imagecodecs_lz4") return {{"type", "lz4"}, {"blockSize", kLz4LevelOfZ5}};
  if (name == "zstd") return {{"type", "zstd"}, {"level", own["level"]}};
  if (name != "blosc") return {};
  Json blosc = {{"type", "blosc"}};
  blosc.update(own);
  return blosc;
}

}  // namespace

bool is_n5_array(const Json& document) {
  const auto has = [&](const char* key) { return find_member(document, key) != nullptr; };
  return has("dimensions") && (has("blockSize") || has("compression") || has("compressionType"));
}

bool is_n5_key(std::string_view name) { return std::ranges::count(kReservedKeys, name) > 0; }

CodecPointer parse_n5_compression(const Json& compression, const DataType& type) {
  const std::string name =
      as_string(compression.is_string() ? compression : member(compression, "type"), "type");
  const ItemType input = {type, type.size > 1};
  if (name == "raw") return nullptr;
  if (name == "gzip" || name == "zlib") {
    const bool zlib = name == "zlib" || setting(compression, "useZlib", false) == true;
    return make_codec(zlib ? "zlib" : "gzip", compression, input);
  }
  if (name == "bzip2")
    return make_codec("bz2", {{"level", setting(compression, "blockSize", 9)}}, input);
  if (name == "xz") {
    // z5 calls the preset a level.
    return make_codec(
        "lzma", {{"preset", setting(compression, "preset", setting(compression, "level", 6))}},
        input);
  }
  if (name == "lz4") {
    const bool by_z5 = as_integer(setting(compression, "blockSize", kDefaultLz4BlockSize),
                                  "blockSize") < kMinLz4BlockSize;
    if (by_z5) return make_codec("imagecodecs_lz4", {{"header", false}}, input);
    return make_codec("lz4_block_stream", compression, input);
  }
  // zarr-python 2 wrote numcodecs' own settings for lzma.
  if (name == "blosc" || name == "zstd" || name == "lzma")
    return make_codec(name, compression, input);
  fail(ErrorKind::unsupported, "the compression '{:.80}' is not supported", name);
}

CodecPointer n5_codec_like(const Codec& codec, const DataType& type) {
  const Json compression = compression_of(codec);
  return compression.is_null() ? nullptr : parse_n5_compression(compression, type);
}

void check_n5(const DataType& type, const Shape& chunks) {
  if (!has_type(type)) {
    fail(ErrorKind::invalid_argument, "N5 holds integers, float32 and float64, not {}. Use Zarr.",
         type.name());
  }
  if (chunks.empty()) fail(ErrorKind::invalid_argument, "N5 has no arrays without axes. Use Zarr.");
  auto size = static_cast<double>(type.size);
  for (const std::int64_t extent : chunks) size *= static_cast<double>(extent);
  if (size >= kMaxBlockSize) {
    fail(ErrorKind::invalid_argument, "the chunks {} are too large: in N5 one must be under 2 GiB",
         format_shape(chunks));
  }
}

void refuse_n5_attribute(std::string_view name) {
  fail(ErrorKind::invalid_argument, "N5 keeps the attribute '{}' for itself", name);
}

void check_n5_group(const Json& attributes) {
  if (attributes.contains("n5")) refuse_n5_attribute("n5");
  if (is_n5_array(attributes)) refuse_n5_attribute("dimensions");
}

std::string n5_group_attributes(Json document) {
  if (document.is_object()) document.erase("n5");
  return attributes_text(&document);
}

Metadata parse_n5(const Json& document) {
  Metadata metadata;
  metadata.format = Format::n5;
  const std::string type = as_string(member(document, "dataType"), "dataType");
  metadata.type = DataType::parse(type);
  if (!has_type(metadata.type))
    fail(ErrorKind::unsupported, "the dataType '{:.80}' is not supported", type);
  const std::size_t size = metadata.type.size;
  const Shape dimensions = parse_extents(member(document, "dimensions"), "dimensions");
  const Shape chunks =
      reversed(parse_chunk_extents(member(document, "blockSize"), dimensions, "blockSize"));
  const Shape shape = reversed(dimensions);
  check_shape(shape, size);
  if (shape.empty()) fail(ErrorKind::damaged, "\"dimensions\" is empty");
  metadata.order = c_order(static_cast<int>(shape.size()));
  metadata.grid = Grid(shape, chunks, chunks, metadata.order, metadata.order, size);
  metadata.swapped = size > 1;
  metadata.keys = {.leading_c = false, .separator = '/', .reversed = true};
  metadata.fill = Fill({}, metadata.type);

  // Before version 2, there was only a name.
  const Json* old = find_member(document, "compressionType");
  const Json& compression = old != nullptr && find_member(document, "compression") == nullptr
                                ? *old
                                : member(document, "compression");
  std::vector<CodecPointer> codecs;
  if (CodecPointer codec = parse_n5_compression(compression, metadata.type))
    codecs.push_back(std::move(codec));
  metadata.codecs = Chain(std::move(codecs), metadata.grid.chunks.product() * size);

  if (const Json* axes = find_member(document, kAxes)) {
    metadata.dims = names_of_axes(*axes, metadata.grid.rank());
  }
  Json attributes = document;
  for (const std::string_view key : kReservedKeys) attributes.erase(std::string(key));
  metadata.attributes = attributes_text(&attributes);
  return metadata;
}

void fit_n5_attributes(Json& attributes, Metadata& metadata, const Call& call) {
  if (repeats_a_name(metadata.dims)) {
    call.warn("N5 cannot give two dimensions one name, so the names are left out");
    metadata.dims.clear();
  }
  const auto fits = [&](const std::string& name, const Json& value) {
    const bool numbers = name == "resolution";
    if (name != kAxes && name != "units" && !numbers) return !is_n5_key(name);
    if (!value.is_array() || std::ssize(value) != metadata.grid.rank() ||
        !std::ranges::all_of(value, numbers ? &Json::is_number : &Json::is_string)) {
      return false;
    }
    if (name != kAxes) return true;
    const DimensionNames stated = names_of_axes(value, metadata.grid.rank());
    return metadata.dims.empty() ? !repeats_a_name(stated) : stated == metadata.dims;
  };
  const Json given = attributes;
  for (const auto& [name, value] : given.items()) {
    if (fits(name, value)) continue;
    std::string free = "original_" + name;
    while (attributes.contains(free)) free.insert(0, "original_");
    call.warn(fmt::format(
        "N5 gives the attribute '{}' a meaning of its own, so it is written as '{}'", name, free));
    attributes.erase(name);
    attributes[free] = value;
  }
}

Json n5_document(const Metadata& metadata) {
  const std::vector<CodecPointer>& codecs = metadata.codecs.codecs();
  // Stating the version makes the array a valid N5 container root too.
  Json document = {
      {"n5", kN5Version},
      {"dimensions", reversed(metadata.grid.shape.to_shape())},
      {"blockSize", reversed(metadata.grid.chunks.to_shape())},
      {"dataType", metadata.type.name()},
      {"compression", codecs.empty() ? Json{{"type", "raw"}} : compression_of(*codecs[0])}};
  for (const auto& name : reversed(metadata.dims)) document[kAxes].push_back(name.value_or(""));
  document.update(parse_json(metadata.attributes));
  return document;
}

}  // namespace headrace
