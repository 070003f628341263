#include "format/zarr/zarr2.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "base/strings.h"
#include "codec/registry.h"
#include "format/fill_value.h"
#include "format/numpy_type.h"
#include "format/zarr/value_filter.h"
#include "format/zarr/zarr_json.h"

namespace headrace {
namespace {

constexpr const char* kDimensions = "_ARRAY_DIMENSIONS";

std::string codec_id(const Json& codec) {
  return as_string(codec.is_string() ? codec : member(codec, "id"), "id");
}

// Lists the filters and then the compressor, skipping placeholders such as "none".
std::vector<const Json*> list_codecs(const Json& array) {
  std::vector<const Json*> listed;
  const auto add = [&](const Json& codec) {
    if (codec.empty()) return;
    const std::string id = codec_id(codec);
    if (id != "none" && id != "null" && id != "raw") listed.push_back(&codec);
  };
  for (const char* key : {"filters", "compressor"}) {
    const Json* given = find_member(array, key);
    if (given == nullptr) continue;
    if (given->is_array()) {
      std::ranges::for_each(*given, add);
    } else {
      add(*given);
    }
  }
  check_codec_count(listed.size());
  return listed;
}

// Whether the values have variable length. That holds for NumPy's object type, and also for its
// string types with a vlen codec, which zarr-python 3.0 wrote.
bool is_variable(const Json& dtype, const std::string& first_codec) {
  if (!dtype.is_string()) return false;
  const auto& text = dtype.get_ref<const std::string&>();
  const std::string code = text.substr(std::min(text.find_first_not_of("<>|="), text.size()));
  if (code == "O" || code == "O4" || code == "O8" || code == "object") return true;
  return code.find_first_of("STU") == 0 &&
         (first_codec == "vlen-utf8" || first_codec == "vlen-bytes");
}

StoredType parse_type(const Json& array, const std::string& first_codec) {
  const Json& dtype = member(array, "dtype");
  if (is_variable(dtype, first_codec)) {
    return {.type = DataType::parse(first_codec == "vlen-bytes" ? "bytes" : "string")};
  }
  // netCDF-C 4.8 and 4.9.0 gave this name to characters of one byte.
  const bool nczarr = array.contains("_NCZARR_ARRAY") || array.contains("_nczarr_array");
  return parse_numpy_type(nczarr && (dtype == "<U1" || dtype == ">U1") ? Json("|S1") : dtype);
}

Dims parse_order(const Json* value, int rank) {
  if (value == nullptr || *value == "C" || *value == "c") return c_order(rank);
  if (*value != "F" && *value != "f") {
    fail(ErrorKind::damaged, R"(the order must be "C" or "F", not {:.80})", dump_json(*value));
  }
  return each_axis(rank, [&](int axis) { return rank - 1 - axis; });
}

std::vector<CodecPointer> make_codecs(const std::vector<const Json*>& listed,
                                      const StoredType& stored) {
  std::vector<CodecPointer> codecs;
  if (stored.codec) codecs.push_back(stored.codec);
  for (const Json* codec : listed) {
    codecs.push_back(
        make_codec(codec_id(*codec), *codec, output_of(codecs, {stored.type, stored.swapped})));
  }
  check_serialiser(stored.type, codecs);
  return codecs;
}

Json codec_to_json(const Codec& codec) {
  Json json = {{"id", codec.name()}};
  json.update(parse_json(codec.configuration(Dialect::zarr2)));
  return json;
}

}  // namespace

Metadata parse_zarr2(const Json& array) {
  if (as_integer(member(array, "zarr_format"), "zarr_format") != 2) {
    fail(ErrorKind::unsupported, "\"zarr_format\" is {}, not 2", dump_json(array["zarr_format"]));
  }
  Metadata metadata;
  metadata.format = Format::zarr2;
  const std::vector<const Json*> codecs = list_codecs(array);
  const StoredType stored = parse_type(array, codecs.empty() ? "" : codec_id(*codecs[0]));
  metadata.type = stored.type;
  metadata.swapped = stored.swapped;
  const std::size_t size = metadata.type.size;
  const Shape shape = parse_extents(member(array, "shape"), "shape");
  check_shape(shape, size);
  const Shape chunks = parse_chunk_extents(member(array, "chunks"), shape, "chunks");
  metadata.order = parse_order(find_member(array, "order"), static_cast<int>(shape.size()));
  if (!codecs.empty() && codec_id(*codecs[0]) == "json2" &&
      metadata.order != c_order(metadata.order.rank())) {
    fail(ErrorKind::unsupported,
         R"(json2 with the order "F" is not supported: writers differ on where each value goes)");
  }
  metadata.grid = Grid(shape, chunks, chunks, metadata.order, metadata.order, size);
  metadata.codecs = Chain(make_codecs(codecs, stored), metadata.grid.chunks.product() * size);

  const Json* separator = find_member(array, "dimension_separator");
  metadata.keys = {.leading_c = false,
                   .separator = separator == nullptr ? '.' : parse_separator(*separator),
                   .separator_unknown = separator == nullptr && shape.size() > 1};
  const Json* fill = find_member(array, "fill_value");
  metadata.fill_stated = fill != nullptr;
  // Without a fill value, zarr-python leaves out the chunks of a time that hold only NaT.
  const DataType::Kind kind = metadata.type.kind;
  const bool is_time = kind == DataType::Kind::datetime || kind == DataType::Kind::timedelta;
  metadata.fill = fill == nullptr ? parse_fill(is_time ? Json("NaT") : Json(), metadata.type)
                                  : parse_fill(*fill, metadata.type, stored.layout);
  return metadata;
}

void parse_zarr2_attributes(Json attributes, Metadata& metadata) {
  const Json* listed = find_member(attributes, kDimensions);
  const auto names = listed == nullptr ? std::nullopt : parse_names(*listed, metadata.grid.rank());
  metadata.dims = names.value_or(DimensionNames());
  // A scalar's empty list could not be told from no list, so it stays an attribute.
  if (!metadata.dims.empty()) attributes.erase(kDimensions);
  metadata.attributes = attributes_text(&attributes);
}

void check_zarr2(const Metadata& metadata) {
  for (const CodecPointer& codec : metadata.codecs.codecs()) {
    if (is_value_filter(*codec))
      fail(ErrorKind::invalid_argument, "Zarr v2 has no codec {}. Use Zarr v3.", codec->name());
  }
  if (std::ranges::count(metadata.codecs.codecs(), Codec::Role::internal, &Codec::role) > 0) {
    fail(ErrorKind::invalid_argument,
         "records and filtered values are written to Zarr v2 only little-endian");
  }
}

Json zarr2_document(const Metadata& metadata) {
  const std::vector<CodecPointer>& codecs = metadata.codecs.codecs();
  const bool compressed = !codecs.empty() && codecs.back()->role() == Codec::Role::compressor;
  Json filters;
  for (std::size_t i = 0; i + (compressed ? 1 : 0) < codecs.size(); ++i)
    filters.push_back(codec_to_json(*codecs[i]));
  return {
      {"zarr_format", 2},
      {"shape", metadata.grid.shape.to_shape()},
      {"chunks", metadata.grid.chunks.to_shape()},
      {"dtype", numpy_type_to_json(metadata.type, metadata.swapped)},
      {"order", metadata.order == c_order(metadata.grid.rank()) ? "C" : "F"},
      {"fill_value",
       metadata.fill_stated ? fill_to_json(metadata.fill, metadata.type, Format::zarr2) : Json()},
      {"filters", filters},
      {"compressor", compressed ? codec_to_json(*codecs.back()) : Json()},
      {"dimension_separator", std::string(1, metadata.keys.separator)},
  };
}

Json zarr2_attributes(const Metadata& metadata) {
  Json attributes = parse_json(metadata.attributes);
  if (!metadata.dims.empty()) attributes[kDimensions] = names_to_json(metadata.dims);
  return attributes;
}

void find_separator(Store& store, Metadata& metadata, Call& call) {
  // Bounds the listing of a large array.
  constexpr int kMaxListedEntries = 500;
  ChunkKeys& keys = metadata.keys;
  const bool stated = !keys.separator_unknown;
  // A stated separator is checked only on a local disk, where that costs no request.
  if (stated && (metadata.grid.rank() < 2 || !store.folder())) return;
  const ChunkKeys dotted = {.leading_c = false, .separator = '.'};
  bool flat = false;
  bool nested = false;
  const bool& as_stated = keys.separator == '.' ? flat : nested;
  int seen = 0;
  const auto inspect = [&](const Entry& entry) {
    nested |= entry.is_folder && parse_integer(entry.key).has_value();
    flat |= !entry.is_folder && dotted.position(entry.key, metadata.grid.objects_along).has_value();
    return ++seen < kMaxListedEntries && !(stated && as_stated);
  };
  if (stated) {
    const bool listed = store.list({.recursive = false}, inspect, call);
    if (!listed || as_stated || flat == nested || seen == kMaxListedEntries) return;
    fail(ErrorKind::damaged,
         R"({}: its .zarray has the dimension_separator "{}", but its chunks are named like {}, )"
         "so none would be found. Correct the .zarray.",
         store.name(), keys.separator, flat ? "0.0" : "0/0");
  }
  const bool listed = store.list({.recursive = false}, inspect, call);
  if (!listed || !(flat || nested || store.traits().lists_consistently)) {
    const auto has_first = [&](char separator) {
      const ChunkKeys guess = {.leading_c = false, .separator = separator};
      try {
        return store.open(guess.key(Dims(metadata.grid.rank(), 0)), {}, call) != nullptr;
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::permission) throw;
        return false;
      }
    };
    flat = has_first('.');
    nested = !flat && has_first('/');
    if (!flat && !nested) return;
  }
  if (flat && nested) {
    fail(ErrorKind::damaged,
         R"({}: has chunks named both like 0.0 and like 0/0. Add "dimension_separator" to its )"
         ".zarray to say which count.",
         store.name());
  }
  keys.separator = nested ? '/' : '.';
  keys.separator_unknown = false;
}

}  // namespace headrace
