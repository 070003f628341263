#include "codec/registry.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "base/strings.h"
#include "base/suggestion.h"
#include "codec/factories.h"
#include "codec/settings.h"

namespace headrace {
namespace {

// A compressor as the command line names it.
struct CompressorSpec {
  std::string_view word;
  std::string_view codec;
  const char* level_key;
  int min_value;
  int max_value;
};

constexpr std::array<CompressorSpec, 9> kCompressorSpecs = {{
    {"blosc", "blosc", "clevel", 0, 9},
    {"zstd", "zstd", "level", -131072, 22},
    {"gzip", "gzip", "level", -1, 9},
    {"zlib", "zlib", "level", -1, 9},
    {"bz2", "bz2", "level", 1, 9},
    {"bzip2", "bz2", "level", 1, 9},
    {"lzma", "lzma", "preset", 0, 9},
    {"xz", "lzma", "preset", 0, 9},
    {"lz4", "lz4", "acceleration", 1, 65537},
}};

constexpr auto kCodecLabels = std::to_array<std::string_view>(
    {"none", "keep", "blosc", "blosc-lz4", "blosc-zstd", "blosc-lz4hc", "blosc-zlib",
     "blosc-blosclz", "blosc-snappy", "zstd", "gzip", "zlib", "bz2", "bzip2", "xz", "lzma", "lz4"});

CodecPointer find_codec(std::string_view name, const Json& configuration, const ItemType& input) {
  if (name == "blosc") return blosc_codec(configuration, input.type.size);
  if (name == "zstd") return zstd_codec(configuration);
  if (name == "gzip") return gzip_codec(configuration);
  if (name == "zlib") return zlib_codec(configuration);
  if (name == "bz2") return bz2_codec(configuration);
  if (name == "lzma") return lzma_codec(configuration);
  if (name == "lz4") return lz4_codec(configuration);
  if (name == "lz4_block_stream") return lz4_block_stream_codec(configuration);
  if (name == "shuffle") return shuffle_codec(configuration, input.type.size);
  if (name == "astype") return astype_codec(configuration, input);
  if (name == "bitround") return bitround_codec(configuration, input);
  if (name == "delta") return delta_codec(configuration, input);
  if (name == "fixedscaleoffset") return fixed_scale_offset_codec(configuration, input);
  if (name == "packbits") return packbits_codec(configuration);
  if (name == "quantize") return quantize_codec(configuration, input);
  if (name == "vlen-utf8" || name == "vlen-bytes")
    return vlen_codec(name == "vlen-utf8", input.type);
  if (name == "json2") return json_strings_codec(configuration, input.type);
  return checksum_codec(name, configuration);
}

// The codecs of the imagecodecs package whose bytes are the same as ours. Their settings have other
// names.
CodecPointer find_imagecodec(std::string_view name, const Json& configuration,
                             const ItemType& input) {
  const Json* given = find_member(configuration, "level");
  const Json level = given == nullptr ? Json() : *given;
  if (name == "zstd" || name == "gzip" || name == "zlib" || name == "bz2") {
    return find_codec(name, configuration, input);
  }
  if (name == "zlibng" || (name == "deflate" && !read_bool_setting(configuration, "raw"))) {
    return zlib_codec(configuration);
  }
  if (name == "blosc") {
    Json settings = {{"clevel", level}, {"shuffle", read_text_setting(configuration, "shuffle")}};
    // The compressor may also be a number, which can be ignored: each frame names its own.
    const Json* compressor = find_member(configuration, "compressor");
    if (compressor != nullptr && compressor->is_string()) settings["cname"] = *compressor;
    return blosc_codec(settings, input.type.size);
  }
  if (name == "lzma") return lzma_codec({{"preset", level}});
  if (name == "lz4")
    return read_bool_setting(configuration, "header") ? lz4_codec({}) : bare_lz4_codec();
  return name == "lz4f" ? lz4_frame_codec() : nullptr;
}

bool strip(std::string_view& name, std::string_view prefix) {
  if (!name.starts_with(prefix)) return false;
  name.remove_prefix(prefix.size());
  return true;
}

}  // namespace

CodecPointer make_codec(std::string_view name, const Json& configuration, const ItemType& input) {
  std::string_view id = name;
  strip(id, "numcodecs.");
  if (id == "pickle") {
    fail(ErrorKind::unsupported,
         "the codec 'pickle' is refused, because unpickling can run any code. If you trust the "
         "array, save it again with zarr-python, as strings or numbers.");
  }
  CodecPointer codec = strip(id, "imagecodecs_") ? find_imagecodec(id, configuration, input)
                                                 : find_codec(id, configuration, input);
  if (!codec) fail(ErrorKind::unsupported, "the codec '{:.80}' is not supported", name);
  return codec;
}

CodecPointer parse_codec(std::string_view label, const ItemType& input) {
  if (label == "none" || label == "raw") return nullptr;
  const std::size_t colon = label.find(':');
  std::string word = lowercase(label.substr(0, colon));
  Json configuration = Json::object();
  if (word == "crc32c") return checksum_codec(word, configuration);
  if (word.starts_with("blosc-") && std::ranges::count(kCodecLabels, word) > 0) {
    configuration["cname"] = word.substr(word.find('-') + 1);
    word = "blosc";
  }
  const auto spec = std::ranges::find(kCompressorSpecs, word, &CompressorSpec::word);
  if (spec == kCompressorSpecs.end()) {
    fail(ErrorKind::invalid_argument,
         "there is no such codec.{} Use none, blosc-lz4, blosc-zstd, zstd, gzip, zlib, bz2, xz or "
         "lz4, with :LEVEL if you like.",
         did_you_mean(word, kCodecLabels));
  }
  if (colon != std::string_view::npos) {
    const Json level = {{"level", label.substr(colon + 1)}};
    configuration[spec->level_key] =
        read_setting(level, "level", 0, spec->min_value, spec->max_value);
  }
  return find_codec(spec->codec, configuration, input);
}

ItemType output_of(const std::vector<CodecPointer>& codecs, ItemType input) {
  for (const CodecPointer& codec : codecs) input = codec->output(input);
  return input;
}

}  // namespace headrace
