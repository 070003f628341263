#include "format/zarr/zarr3_type.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "base/strings.h"
#include "format/zarr/zarr3_codecs.h"

namespace headrace {
namespace {

using Kind = DataType::Kind;

// The types whose configuration is their length in bytes.
struct SizedType {
  Kind kind;
  std::string_view name;
  char letter;
  std::int64_t unit;
};

constexpr std::array<SizedType, 3> kSizedTypes = {
    {{Kind::fixed_bytes, "null_terminated_bytes", 'S', 1},
     {Kind::fixed_text, "fixed_length_utf32", 'U', 4},
     {Kind::opaque, "raw_bytes", 'V', 1}}};

struct TypeAlias {
  std::string_view name;
  std::string_view ours;
};

constexpr std::array<TypeAlias, 4> kTypeAliases = {{{"variable_length_utf8", "string"},
                                                    {"variable_length_bytes", "bytes"},
                                                    {"complex_float32", "complex64"},
                                                    {"complex_float64", "complex128"}}};

DataType parse_sized(const SizedType& sized, const Json& configuration) {
  const std::int64_t size = as_integer(member(configuration, "length_bytes"), "length_bytes");
  if (size % sized.unit != 0) {
    fail(ErrorKind::damaged, "the length_bytes of {} must be a multiple of {}, not {}", sized.name,
         sized.unit, size);
  }
  return DataType::parse(fmt::format("{}{}", sized.letter, size / sized.unit));
}

DataType parse_time_type(std::string_view name, const Json& configuration) {
  const std::string unit = as_string(member(configuration, "unit"), "unit");
  if (unit == "generic") return DataType::parse(name);
  const Json* factor = find_member(configuration, "scale_factor");
  const std::int64_t scale = factor == nullptr ? 1 : as_integer(*factor, "scale_factor");
  if (unit.find_first_of("0123456789") != std::string::npos) {
    fail(ErrorKind::damaged, "'{:.80}' is no unit of time", unit);
  }
  return DataType::parse(fmt::format("{}[{}{}]", name, scale, unit));
}

DataType parse_struct(const Json& list) {
  if (!list.is_array()) fail(ErrorKind::damaged, "\"fields\" must be a list");
  std::vector<DataType::Field> fields;
  for (const Json& field : list) {
    const bool pair = field.is_array() && field.size() == 2;
    fields.push_back({as_string(pair ? field[0] : member(field, "name"), "name"),
                      parse_zarr3_type(pair ? field[1] : member(field, "data_type"))});
  }
  return DataType::record_of(std::move(fields));
}

Json configured(std::string_view name, Json configuration) {
  return {{"name", name}, {"configuration", std::move(configuration)}};
}

Json time_type_to_json(const DataType& type) {
  const std::size_t digits = std::min(type.unit.find_first_not_of("0123456789"), type.unit.size());
  return configured(type.kind == Kind::datetime ? "numpy.datetime64" : "numpy.timedelta64",
                    {{"unit", type.unit.empty() ? "generic" : type.unit.substr(digits)},
                     {"scale_factor", parse_integer(type.unit.substr(0, digits)).value_or(1)}});
}

Json struct_to_json(const DataType& type) {
  Json fields = Json::array();
  for (const DataType::Field& field : type.fields) {
    if (!field.shape.empty()) {
      fail(ErrorKind::unsupported,
           "the field '{:.80}' is an array, which a Zarr v3 record cannot hold. Use Zarr v2 "
           "(the format zarr2).",
           field.name);
    }
    fields.push_back({{"name", field.name}, {"data_type", zarr3_type_to_json(field.type)}});
  }
  return configured("struct", {{"fields", std::move(fields)}});
}

}  // namespace

DataType parse_zarr3_type(const Json& given) {
  const std::string name = extension_name(given);
  const Json& configuration = extension_configuration(given);
  if (name == "struct" || name == "structured")
    return parse_struct(member(configuration, "fields"));
  if (name == "numpy.datetime64" || name == "numpy.timedelta64") {
    return parse_time_type(name.substr(name.find('.') + 1), configuration);
  }
  for (const SizedType& sized : kSizedTypes) {
    if (name == sized.name) return parse_sized(sized, configuration);
  }
  for (const TypeAlias& alias : kTypeAliases) {
    if (name == alias.name) return DataType::parse(alias.ours);
  }
  if (const auto bits = name.starts_with('r') ? parse_integer(name.substr(1)) : std::nullopt;
      bits && *bits % 8 == 0) {
    return DataType::parse(fmt::format("V{}", *bits / 8));
  }
  // NumPy's codes are not accepted here, because "u8" could mean 8 bits or 8 bytes.
  for (const char* stem :
       {"bool", "int", "uint", "float", "bfloat", "complex", "string", "bytes"}) {
    if (name.starts_with(stem)) return DataType::parse(name);
  }
  fail(ErrorKind::unsupported, "the data type '{:.80}' is not supported", name);
}

Json zarr3_type_to_json(const DataType& type) {
  if (type.kind == Kind::record) return struct_to_json(type);
  if (type.kind == Kind::datetime || type.kind == Kind::timedelta) return time_type_to_json(type);
  for (const SizedType& sized : kSizedTypes) {
    if (type.kind == sized.kind) return configured(sized.name, {{"length_bytes", type.size}});
  }
  return type.name();
}

}  // namespace headrace
