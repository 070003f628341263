#include "format/new_array.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <optional>

#include "base/fail.h"
#include "base/strings.h"
#include "codec/registry.h"
#include "format/chunk_shapes.h"
#include "format/fill_value.h"
#include "format/n5/n5.h"
#include "format/node.h"
#include "format/npy/npy.h"
#include "format/open_node.h"
#include "format/zarr/value_filter.h"
#include "format/zarr/zarr2.h"
#include "format/zarr/zarr3.h"
#include "format/zarr/zarr3_codecs.h"
#include "format/zarr/zarr_json.h"
#include "headrace/detail/url.h"
#include "runtime/call.h"

namespace headrace {
namespace {

using Role = Codec::Role;
using Codecs = std::vector<CodecPointer>;

// Used if neither the user nor the source gives a codec, and in place of one that is not portable.
constexpr std::string_view kDefaultCodec = "blosc-zstd:1";

bool is_one_of(const Codec& codec, std::initializer_list<std::string_view> names) {
  return std::ranges::count(names, codec.name()) > 0;
}

// The compressor's input, which for strings is plain bytes.
ItemType items_of(const DataType& type) { return type.variable() ? ItemType() : ItemType{type}; }

Json settings_of(const Codec& codec) { return parse_json(codec.configuration(Dialect::zarr2)); }

// Parses one codec or a list of them as either Zarr version spells them, or N5's "compression".
Pipeline from_json(Json json, int rank, const DataType& type) {
  if (find_member(json, "type") != nullptr) {
    const CodecPointer codec = parse_n5_compression(json, items_of(type).type);
    return {.order = c_order(rank), .codecs = codec ? Codecs{codec} : Codecs()};
  }
  if (!json.is_array()) json = json.is_null() ? Json::array() : Json::array({json});
  for (Json& codec : json) {
    if (find_member(codec, "id") != nullptr) codec["name"] = Json(codec["id"]);
  }
  Pipeline pipeline = parse_pipeline(json, rank, type);
  if (pipeline.sharding) {
    fail(ErrorKind::invalid_argument,
         "give the chunks' own codecs here, and the shards separately");
  }
  return pipeline;
}

bool is_json_choice(std::string_view text) {
  return text.starts_with('{') || text.starts_with('[') || text == "null";
}

Pipeline parse_choice(std::string_view text, int rank, const DataType& type) {
  try {
    if (is_json_choice(text)) return from_json(parse_json(text), rank, type);
    const CodecPointer codec = parse_codec(text, items_of(type));
    return {.order = c_order(rank), .codecs = codec ? Codecs{codec} : Codecs()};
  } catch (const Error& error) {
    fail(ErrorKind::invalid_argument, "codec '{:.80}': {}", text, error.what());
  }
}

// Combines a shuffle and a compressor into blosc, the only form of shuffle that every reader knows.
// Returns null if blosc lacks this compressor.
CodecPointer with_shuffle(const Codec& compressor, const Codec& shuffle, const ItemType& input) {
  if (!is_one_of(compressor, {"gzip", "zlib", "zstd", "lz4"})) return nullptr;
  const Json settings = settings_of(compressor);
  const Json* level = find_member(settings, "level");
  return make_codec(
      "blosc",
      {{"cname", compressor.name() == "gzip" ? "zlib" : compressor.name()},
       {"clevel",
        level == nullptr ? 5 : std::clamp<std::int64_t>(as_integer(*level, "level"), 1, 9)},
       {"shuffle", shuffle.name() == "bitshuffle" ? 2 : 1}},
      input);
}

// Selects the source's codecs that a copy should keep, and replaces those that other readers may
// lack. Filters are dropped: the copy stores the values that they decode to.
Codecs portable_codecs(const Codecs& source, const DataType& type, Format format,
                       const Call& call) {
  const ItemType input = items_of(type);
  Codecs kept;
  CodecPointer shuffle;
  bool filtered = false;
  for (CodecPointer codec : source) {
    const Role role = codec->role();
    filtered |= role == Role::filter;
    if (role == Role::shuffle) shuffle = codec;
    if (role == Role::filter) call.warn("the copy is stored without the filter " + codec->label());
    if (role == Role::checksum && format == Format::zarr3)
      kept.push_back(make_codec("crc32c", Json::object(), {}));
    if (role != Role::compressor) continue;

    const bool known =
        is_one_of(*codec, {"blosc", "zstd", "gzip", "zlib"}) ||
        (format != Format::zarr3 && is_one_of(*codec, {"bz2", "lzma", "lz4"})) ||
        (format == Format::n5 && is_one_of(*codec, {"lz4_block_stream", "imagecodecs_lz4"}));
    if (CodecPointer both = shuffle ? with_shuffle(*codec, *shuffle, input) : nullptr) {
      codec = std::move(both);
    } else if (!known) {
      call.warn(fmt::format("not every reader of {} has the codec {}, so {} is used",
                            format_name(format), codec->label(), kDefaultCodec));
      codec = parse_codec(kDefaultCodec, input);
    } else if (filtered) {
      // It was set up for the filter's output.
      codec = make_codec(codec->name(), settings_of(*codec), input);
    }
    kept.push_back(std::move(codec));
  }
  // Keep one checksum, at the end. A checksum of the stored bytes also protects the values.
  std::ranges::stable_partition(kept,
                                [](const auto& codec) { return codec->role() != Role::checksum; });
  while (kept.size() > 1 && kept[kept.size() - 2]->role() == Role::checksum) kept.pop_back();
  return kept;
}

void fit_to_zarr3(Pipeline& pipeline, const Call& call) {
  for (CodecPointer& codec : pipeline.codecs) {
    if (codec->name() != "zlib") continue;
    codec = make_codec("gzip", settings_of(*codec), {});
    call.warn("Zarr v3 has no zlib codec, so the same compression is written as gzip");
  }
}

void keep_one_compressor(Codecs& codecs, std::string_view format, const Call& call) {
  if (std::erase_if(codecs, [](const auto& codec) { return codec->name() == "crc32c"; }) > 0) {
    call.warn(fmt::format("{} has no crc32c codec, so the chunks get no checksum", format));
  }
  const auto first = std::ranges::find(codecs, Role::compressor, &Codec::role);
  if (first != codecs.end() && first + 1 != codecs.end()) {
    codecs.erase(first + 1, codecs.end());
    call.warn(
        fmt::format("{} has one compressor, so only {} is used", format, codecs.back()->label()));
  }
}

void fit_to_zarr2(Pipeline& pipeline, const DataType& type, const Call& call) {
  // The names of these types have no byte order.
  if (type.kind == DataType::Kind::low_precision) pipeline.swapped = false;
  keep_one_compressor(pipeline.codecs, "Zarr v2", call);
  if (!std::ranges::is_sorted(pipeline.order) &&
      !std::ranges::is_sorted(pipeline.order, std::greater())) {
    pipeline.order = c_order(pipeline.order.rank());
    call.warn("Zarr v2 has only C and F order, so the chunks are stored in C order");
  }
}

void fit_to_n5(Pipeline& pipeline, const DataType& type, const Call& call) {
  keep_one_compressor(pipeline.codecs, "N5", call);
  for (CodecPointer& codec : pipeline.codecs) {
    CodecPointer own = n5_codec_like(*codec, type);
    if (!own) fail(ErrorKind::invalid_argument, "N5 has no codec like {}", codec->label());
    codec = std::move(own);
  }
  pipeline.order = c_order(pipeline.order.rank());
  pipeline.swapped = true;
}

void add_serialiser(Codecs& codecs, const DataType& type) {
  if (!type.variable() || (!codecs.empty() && codecs[0]->role() == Role::serialiser)) return;
  const char* const name = type.kind == DataType::Kind::string ? "vlen-utf8" : "vlen-bytes";
  codecs.insert(codecs.begin(), make_codec(name, Json::object(), {type}));
}

// Chooses a new array's codecs, axis order and byte order, from the layout and from the source's
// pipeline, if there is one. What the format's other readers might not understand is replaced, with
// a warning, unless the layout says "keep-all" and the format is Zarr.
Pipeline choose_codecs(const Layout& layout, const std::optional<Pipeline>& kept, int rank,
                       const DataType& type, Format format, const Call& call) {
  const std::string_view choice = trim(layout.codec);
  const bool inherits = choice == "keep" || choice == "keep-all";
  const bool keeps = inherits && kept;
  Pipeline pipeline = keeps ? *kept : parse_choice(inherits ? kDefaultCodec : choice, rank, type);
  Codecs& codecs = pipeline.codecs;
  if (keeps) codecs = unnested(codecs);
  if (keeps && (choice == "keep" || format == Format::n5)) {
    codecs = portable_codecs(codecs, type, format, call);
  }
  if (format == Format::zarr3) fit_to_zarr3(pipeline, call);
  if (format == Format::zarr3 && layout.checksum && !keeps && !is_json_choice(choice) &&
      !codecs.empty() && codecs.back()->role() == Role::compressor) {
    codecs.push_back(make_codec("crc32c", Json::object(), {}));
  }
  if (format == Format::zarr2) fit_to_zarr2(pipeline, type, call);
  if (format == Format::n5) fit_to_n5(pipeline, type, call);
  add_serialiser(codecs, type);
  return pipeline;
}

// The parts of a source's layout that a copy may inherit.
struct SourceLayout {
  std::optional<Blocks> blocks;
  std::optional<Pipeline> pipeline;
};

bool has_fill_value(Format format) { return format == Format::zarr2 || format == Format::zarr3; }

void set_fill_and_attributes(const ArraySpec& spec, Metadata& metadata, const Call& call) {
  check_fill_size(spec);
  metadata.fill = Fill(spec.fill_value, spec.type);
  if (!has_fill_value(metadata.format) && metadata.fill != Fill({}, spec.type)) {
    fail(ErrorKind::invalid_argument, "{} has no fill value, so it can only be zero",
         format_name(metadata.format));
  }
  // Chunks are compared with the value that readers will see.
  metadata.fill = parse_fill(fill_to_json(metadata.fill, spec.type, metadata.format), spec.type);

  metadata.dims = spec.dims;
  if (!spec.dims.empty() && spec.dims.size() != spec.shape.size()) {
    fail(ErrorKind::invalid_argument, "an array with {} cannot have {}",
         counted_axes(spec.shape.size()), counted(spec.dims.size(), "dimension name"));
  }
  const auto unnamed = std::ranges::count_if(spec.dims, [](const auto& name) { return !name; });
  if (metadata.format == Format::zarr2 && unnamed > 0) {
    if (unnamed < std::ssize(spec.dims)) {
      call.warn("Zarr v2 cannot name only some dimensions, so the names are left out");
    }
    metadata.dims.clear();
  }

  try {
    const Json attributes = parse_json(spec.attributes);
    warn_of_non_finite(attributes, call);
    Json strict = parse_json(dump_json(attributes));
    if (metadata.format == Format::n5) fit_n5_attributes(strict, metadata, call);
    metadata.attributes = attributes_text(&strict);
  } catch (const Error& error) {
    fail(ErrorKind::invalid_argument, "attributes: {}", error.what());
  }
}

bool has_low_precision(const DataType& type) {
  return type.kind == DataType::Kind::low_precision ||
         std::ranges::any_of(type.fields, has_low_precision, &DataType::Field::type);
}

Metadata build_npy(const ArraySpec& spec, const Call& call) {
  const auto plain = [](const Blocking& blocking) {
    return blocking.rule == Blocking::Rule::keep || blocking.rule == Blocking::Rule::none;
  };
  const Layout& layout = spec.layout;
  if (!plain(layout.chunks) || !plain(layout.shards) ||
      (layout.codec != "keep" && layout.codec != "none")) {
    fail(ErrorKind::invalid_argument,
         "a .npy file has no chunks, shards or codec. Leave them out, or use Zarr.");
  }
  if (spec.type.variable()) {
    fail(ErrorKind::unsupported,
         "a .npy file could hold values of variable length only as a pickle. Use Zarr.");
  }
  if (has_low_precision(spec.type)) {
    fail(ErrorKind::unsupported,
         "a .npy file cannot name the type {:.80}. Use Zarr, or convert the values.",
         spec.type.name());
  }
  if (!parse_json(spec.attributes).empty()) {
    call.warn("a .npy file has no attributes, so they are left out");
  }
  if (std::ranges::any_of(spec.dims, [](const auto& name) { return name.has_value(); })) {
    call.warn("a .npy file has no dimension names, so they are left out");
  }
  return new_npy_metadata(spec.type, spec.shape);
}

Metadata build_metadata(const ArraySpec& spec, Format format, const SourceLayout& kept,
                        const Call& call) {
  if (DataType::parse(spec.type.code()) != spec.type) {
    fail(ErrorKind::invalid_argument, "the data type {} has a wrong size or unit",
         spec.type.name());
  }
  const std::size_t size = spec.type.size;
  check_shape(spec.shape, size);
  if (format == Format::npy) return build_npy(spec, call);
  const int rank = static_cast<int>(spec.shape.size());
  Blocks blocks = choose_blocks(spec.shape, spec.dims, size, spec.layout, kept.blocks);
  if (format == Format::n5) check_n5(spec.type, blocks.chunks);
  if (blocks.shards && format != Format::zarr3) {
    const char* const name = format == Format::n5 ? "N5" : "Zarr v2";
    if (spec.layout.shards.rule != Blocking::Rule::keep) {
      fail(ErrorKind::invalid_argument, "{} has no shards. Use Zarr v3, or leave them out.", name);
    }
    call.warn(fmt::format("{} has no shards, so each chunk becomes an object of its own", name));
    blocks.shards.reset();
  }
  // Other readers refuse a sharded scalar.
  if (rank == 0 && blocks.shards && blocks.shards->empty()) blocks.shards.reset();
  if (rank == kMaxRank && blocks.shards) {
    fail(ErrorKind::invalid_argument, "a sharded array must have under {} axes", rank);
  }

  Pipeline pipeline = choose_codecs(spec.layout, kept.pipeline, rank, spec.type, format, call);

  Metadata metadata;
  metadata.format = format;
  metadata.type = spec.type;
  metadata.order = pipeline.order;
  metadata.swapped = spec.type.swap_size() > 1 && pipeline.swapped.value_or(false);
  metadata.grid = Grid(spec.shape, blocks.chunks, blocks.shards.value_or(blocks.chunks),
                       pipeline.order, c_order(rank), size);
  metadata.codecs = Chain(std::move(pipeline.codecs), metadata.grid.chunks.product() * size);
  if (blocks.shards) metadata.sharding.emplace();
  if (format == Format::zarr2) metadata.keys = {.leading_c = false, .separator = '.'};
  if (format == Format::n5)
    metadata.keys = {.leading_c = false, .separator = '/', .reversed = true};
  if (format == Format::zarr2) check_zarr2(metadata);
  if (format == Format::zarr3) check_zarr3(metadata);
  set_fill_and_attributes(spec, metadata, call);
  // Other readers refuse an array whose filters cannot encode its fill value.
  static_cast<void>(filtered_fill(metadata.codecs.codecs(), metadata.fill));
  return metadata;
}

}  // namespace

Format choose_format(std::string_view given, std::string_view location) {
  for (const Format format : {Format::zarr3, Format::zarr2, Format::n5, Format::npy}) {
    if (lowercase(given) == format_name(format)) return format;
  }
  if (!given.empty()) {
    fail(ErrorKind::invalid_argument,
         "the format '{:.80}' cannot be written. Use zarr3, zarr2, n5 or npy.", given);
  }
  const std::string name = lowercase(location);
  if (name.ends_with(".npy")) return Format::npy;
  // A Zarr folder with such a name would mislead programs that go by the extension.
  if (has_container_extension(name)) {
    fail(ErrorKind::unsupported, "{}: {} cannot be written. Use a name that ends in .zarr.",
         location, name.substr(name.rfind('.')));
  }
  if (is_under_n5_name(location) && !name.ends_with(".zarr")) return Format::n5;
  return Format::zarr3;
}

bool is_npy_destination(const std::string& url, const std::string& format) {
  return choose_format(format, redact_url(url)) == Format::npy;
}

void check_fill_size(const ArraySpec& spec) {
  if (!spec.type.variable() && !spec.fill_value.empty() &&
      spec.fill_value.size() != spec.type.size) {
    fail(ErrorKind::invalid_argument, "the fill value has {}, but a {} has {}",
         counted(spec.fill_value.size(), "byte"), spec.type.name(), spec.type.size);
  }
}

Metadata new_metadata(const ArraySpec& spec, Format format, const Call& call) {
  return build_metadata(spec, format, {}, call);
}

void set_codecs(Metadata& metadata, std::string_view choice) {
  const Grid grid = metadata.grid;
  const std::size_t size = metadata.type.size;
  Pipeline pipeline = parse_choice(choice, grid.rank(), metadata.type);
  add_serialiser(pipeline.codecs, metadata.type);
  metadata.codecs = Chain(std::move(pipeline.codecs), grid.chunks.product() * size);
  metadata.order = pipeline.order;
  metadata.grid = Grid(grid.shape.to_shape(), grid.chunks.to_shape(), grid.shards.to_shape(),
                       pipeline.order, c_order(grid.rank()), size);
}

Chain codecs_for_type(const Chain& chain, const DataType& type) {
  Codecs kept;
  for (const CodecPointer& codec : unnested(chain.codecs())) {
    if (codec->role() == Role::filter || codec->role() == Role::internal) continue;
    const bool depends_on_type = is_one_of(*codec, {"blosc"});
    kept.push_back(depends_on_type ? make_codec("blosc", settings_of(*codec), {type}) : codec);
  }
  return {std::move(kept), chain.size()};
}

std::optional<Blocks> kept_blocks(const Metadata& source, const std::vector<int>& kept_axes) {
  if (!source.has_native_chunks) return std::nullopt;
  Blocks blocks;
  Shape shards;
  for (const int axis : kept_axes) {
    blocks.chunks.push_back(source.grid.chunks[axis]);
    shards.push_back(source.grid.shards[axis]);
  }
  if (source.sharding) blocks.shards = shards;
  return blocks;
}

Metadata copied_metadata(const Metadata& source, const std::vector<int>& kept_axes,
                         const Shape& shape, const Layout& layout, Format format,
                         const Call& call) {
  ArraySpec spec = {
      .shape = shape, .type = source.type, .layout = layout, .attributes = source.attributes};
  if (has_fill_value(format)) {
    spec.fill_value.assign(source.fill.stated().begin(), source.fill.stated().end());
  } else if (source.fill != Fill({}, source.type)) {
    call.warn(fmt::format("{} has no fill value, so it is written out wherever it stands",
                          format_name(format)));
  }
  for (const int axis : kept_axes) {
    if (!source.dims.empty()) spec.dims.push_back(source.dims[axis]);
  }
  Pipeline pipeline = {.swapped = source.swapped, .codecs = source.codecs.codecs()};
  for (const std::int64_t axis : source.order) {
    const auto found = std::ranges::find(kept_axes, axis);
    if (found != kept_axes.end()) pipeline.order.push_back(found - kept_axes.begin());
  }
  const SourceLayout kept = source.has_native_chunks
                                ? SourceLayout{kept_blocks(source, kept_axes), pipeline}
                                : SourceLayout();
  Metadata metadata = build_metadata(spec, format, kept, call);
  if (format == Format::zarr2) {
    metadata.fill_stated = source.fill_stated;
    if (source.format == Format::zarr2) metadata.keys.separator = source.keys.separator;
  }
  return metadata;
}

}  // namespace headrace
