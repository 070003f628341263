#include "meaning/attributes/fill_attribute.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/base64.h"
#include "format/fill_number.h"
#include "format/fill_value.h"
#include "headrace/detail/xarray_conventions.h"

namespace headrace {
namespace {

// Parses a fill value. Returns nothing if the type cannot hold it.
std::optional<Fill> try_fill(const Json& value, const DataType& type) {
  try {
    return parse_fill(value, type);
  } catch (const Error&) {
    return std::nullopt;
  }
}

// Decodes a float, or the two parts of a complex number, each from the base64 of a double. Any
// other value is returned unchanged.
Json floats_from_base64(Json value) {
  if (value.is_array() && value.size() == 2) {
    return Json::array({floats_from_base64(value[0]), floats_from_base64(value[1])});
  }
  if (!value.is_string()) return value;
  const auto bytes = from_base64(value.get_ref<const std::string&>());
  // "Infinity" is valid base64 too, but of six bytes.
  if (!bytes || bytes->size() != sizeof(double)) return value;
  return real_to_json(as_bytes(*bytes), kDouble, Format::zarr2);
}

Json float_to_base64(Bytes value) {
  const std::uint64_t bits =
      parse_real(real_to_json(value, {kDouble.kind, value.size()}, Format::zarr2), kDouble)
          .value_or(0);
  return to_base64(as_text(std::as_bytes(std::span(&bits, 1))));
}

}  // namespace

std::optional<Fill> parse_fill_attribute(const Json& value, const DataType& type, Format format) {
  using enum DataType::Kind;
  if (type.kind == fixed_bytes && value.is_string()) {
    std::string text = value.get<std::string>();
    // xarray reads it as plain text, but writes it in base64, which is longer than the value.
    if (text.size() > type.size) return try_fill(value, type);
    text.resize(type.size);
    return Fill(as_bytes(text), type);
  }
  const bool in_base64 = format == Format::zarr3 && (type.kind == floating || type.kind == complex);
  return try_fill(in_base64 ? floats_from_base64(value) : value, type);
}

Json to_zarr3_attribute(const Fill& fill, const DataType& type) {
  using enum DataType::Kind;
  switch (type.kind) {
    case floating:
      return float_to_base64(fill.value());
    case complex:
      return Json::array({float_to_base64(fill.value().first(type.size / 2)),
                          float_to_base64(fill.value().last(type.size / 2))});
    case fixed_bytes: {
      const std::string_view text = as_text(fill.value());
      const bool ascii = std::ranges::all_of(text, [](unsigned char c) { return c < 0x80; });
      return ascii ? Json(text.substr(0, text.find_last_not_of('\0') + 1)) : Json();
    }
    case boolean:
    case signed_integer:
    case unsigned_integer:
    case fixed_text:
    case string:
      return fill_to_json(fill, type, Format::zarr3);
    default:
      return {};
  }
}

std::optional<std::string> encode_fill_attribute(Bytes value, const DataType& type) {
  const Json attribute = to_zarr3_attribute(Fill(value, type), type);
  return attribute.is_null() ? std::nullopt : std::optional(dump_json(attribute));
}

std::optional<std::vector<std::byte>> decode_fill_attribute(std::string_view attribute,
                                                            const DataType& type) {
  const auto fill = parse_fill_attribute(parse_json(attribute), type, Format::zarr3);
  if (!fill) return std::nullopt;
  return std::vector(fill->stated().begin(), fill->stated().end());
}

}  // namespace headrace
