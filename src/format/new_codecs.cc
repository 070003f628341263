#include "format/new_codecs.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "base/strings.h"
#include "codec/registry.h"
#include "format/n5/n5.h"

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
Items items_of(const DataType& type) { return type.variable() ? Items() : Items{type}; }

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
CodecPointer with_shuffle(const Codec& compressor, const Codec& shuffle, const Items& input) {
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
Codecs portable(const Codecs& source, const DataType& type, Format format, const Call& call) {
  const Items input = items_of(type);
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

void fit_to_zarr2(Pipeline& pipeline, const Call& call) {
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

}  // namespace

// Chooses a new array's codecs, axis order and byte order, from the layout and from the source's
// pipeline, if there is one. What the format's other readers might not understand is replaced, with
// a warning.
Pipeline choose_codecs(const Layout& layout, const std::optional<Pipeline>& kept, int rank,
                       const DataType& type, Format format, const Call& call) {
  const std::string_view choice = trim(layout.codec);
  const bool keeps = choice == "keep" && kept;
  Pipeline pipeline =
      keeps ? *kept : parse_choice(choice == "keep" ? kDefaultCodec : choice, rank, type);
  Codecs& codecs = pipeline.codecs;
  if (keeps) codecs = portable(unnested(codecs), type, format, call);
  if (format == Format::zarr3) fit_to_zarr3(pipeline, call);
  if (format == Format::zarr3 && layout.checksum && !keeps && !is_json_choice(choice) &&
      !codecs.empty() && codecs.back()->role() == Role::compressor) {
    codecs.push_back(make_codec("crc32c", Json::object(), {}));
  }
  if (format == Format::zarr2) fit_to_zarr2(pipeline, call);
  if (format == Format::n5) fit_to_n5(pipeline, type, call);
  if (type.variable() && (codecs.empty() || codecs[0]->role() != Role::serialiser)) {
    const char* const name = type.kind == DataType::Kind::string ? "vlen-utf8" : "vlen-bytes";
    codecs.insert(codecs.begin(), make_codec(name, Json::object(), {type}));
  }
  return pipeline;
}

}  // namespace headrace
