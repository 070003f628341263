#include "format/fill_value.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/base64.h"
#include "base/fail.h"
#include "base/utf8.h"
#include "format/fill_number.h"

namespace headrace {
namespace {

using Kind = DataType::Kind;
// A value's bytes, or a string's characters. Nothing if the type cannot hold the given value.
using FillBytes = std::optional<std::string>;

[[noreturn]] void refuse_fill(const Json& value, const DataType& type) {
  fail(ErrorKind::damaged, "the fill_value {:.80} is no {:.80} value", dump_json(value),
       type.name());
}

FillBytes from_bits(std::optional<std::uint64_t> bits, std::size_t size) {
  if (!bits) return std::nullopt;
  return std::string(as_text(std::as_bytes(std::span(&*bits, 1)).first(size)));
}

// From base64, or a list of bytes.
FillBytes parse_bytes(const Json& value) {
  if (value.is_string()) return from_base64(value.get_ref<const std::string&>());
  if (!value.is_array()) return std::nullopt;
  std::string bytes;
  for (const Json& item : value) {
    const auto byte = parse_integer_bits(item, DataType());
    if (!byte) return std::nullopt;
    bytes += static_cast<char>(*byte);
  }
  return bytes;
}

FillBytes zero_padded(FillBytes bytes, std::size_t size) {
  if (!bytes || bytes->find_first_not_of('\0', size) != std::string::npos) return std::nullopt;
  bytes->resize(size);
  return bytes;
}

// A number stands for its digits, as in zarr-python.
FillBytes parse_text_fill(const Json& value) {
  if (value.is_string()) return value.get<std::string>();
  if (bare_token(value) == "NaN") return "nan";
  return value.is_number() ? FillBytes(dump_json(value)) : std::nullopt;
}

FillBytes parse_complex(const Json& value, const NumberType& half) {
  const auto join = [&](const Json& real, const Json& imaginary) -> FillBytes {
    const FillBytes first = from_bits(parse_real(real, half), half.size);
    const FillBytes second = from_bits(parse_real(imaginary, half), half.size);
    return first && second ? FillBytes(*first + *second) : std::nullopt;
  };
  if (value.is_array() && value.size() == 2) return join(value[0], value[1]);
  // As Julia writes a complex number.
  if (value.size() == 2 && value.contains("re") && value.contains("im")) {
    return join(value["re"], value["im"]);
  }
  return join(value, 0);
}

FillBytes parse_fill_bytes(const Json& value, const DataType& type);

FillBytes parse_record_fill(const Json& value, const DataType& type) {
  if (!value.is_object()) {
    const FillBytes bytes = parse_bytes(value);
    return bytes && bytes->size() == type.size ? bytes : std::nullopt;
  }
  // Looking each field up in the object itself would take quadratic time.
  std::unordered_map<std::string_view, const Json*> members;
  for (auto item = value.begin(); item != value.end(); ++item) members[item.key()] = &*item;
  std::string bytes;
  for (const DataType::Field& field : type.fields) {
    const auto given = members.extract(field.name);
    const FillBytes part =
        given ? parse_fill_bytes(*given.mapped(), field.type) : std::string(field.type.size, '\0');
    if (!part) return std::nullopt;
    for (std::size_t done = 0; done < field.size(); done += part->size()) bytes += *part;
  }
  return members.empty() ? FillBytes(bytes) : std::nullopt;
}

FillBytes parse_number_fill(const Json& value, const DataType& type) {
  // netCDF-C 4.8.0 wrote a list of one.
  const Json& number = value.is_array() && value.size() == 1 ? value[0] : value;
  const NumberType real = number_type(type);
  if (type.kind == Kind::complex) return parse_complex(number, real);
  if (real.floating()) return from_bits(parse_real(number, real), type.size);
  const bool timed = type.kind == Kind::datetime || type.kind == Kind::timedelta;
  return from_bits(timed ? parse_time(number, type) : parse_integer_bits(number, type), type.size);
}

FillBytes parse_fill_bytes(const Json& value, const DataType& type) {
  // Zero was zarr-python's default for every type. A float may be -0.0.
  const bool real = number_type(type).floating();
  if (value.is_null() || value == false || (value == 0 && !real)) {
    return std::string(type.variable() ? 0 : type.size, '\0');
  }
  switch (type.kind) {
    case Kind::string: {
      const FillBytes text = parse_text_fill(value);
      return text && find_surrogate(*text) == std::string::npos ? text : std::nullopt;
    }
    case Kind::fixed_text: {
      const FillBytes text = parse_text_fill(value);
      if (!text) return std::nullopt;
      const std::u32string codes = code_points(*text);
      return zero_padded(std::string(as_text(std::as_bytes(std::span(codes)))), type.size);
    }
    case Kind::bytes:
    case Kind::fixed_bytes: {
      // Text that is not base64 is taken literally, as in zarr-python 2.
      FillBytes bytes = parse_bytes(value);
      if (!bytes) bytes = parse_text_fill(value);
      return type.variable() ? bytes : zero_padded(bytes, type.size);
    }
    case Kind::opaque:
      return zero_padded(parse_bytes(value), type.size);
    case Kind::record:
      return parse_record_fill(value, type);
    default:
      return parse_number_fill(value, type);
  }
}

Json text_to_json(Bytes value) {
  std::string text;
  for (std::size_t at = 0; at < value.size(); at += 4)
    append_utf8(text, load<char32_t>(&value[at]));
  return text.substr(0, text.find_last_not_of('\0') + 1);
}

Json value_to_json(Bytes value, const DataType& type, Format format);

Json record_to_json(Bytes value, const DataType& type, Format format) {
  const auto is_array = [](const DataType::Field& field) { return !field.shape.empty(); };
  if (format == Format::zarr2 || std::ranges::any_of(type.fields, is_array)) {
    return to_base64(as_text(value));
  }
  Json::object_t members;
  members.reserve(type.fields.size());
  for (const DataType::Field& field : type.fields) {
    members.emplace_back(field.name, value_to_json(value.first(field.size()), field.type, format));
    value = value.subspan(field.size());
  }
  return members;
}

Json value_to_json(Bytes value, const DataType& type, Format format) {
  const std::string_view text = as_text(value);
  const NumberType number = number_type(type);
  switch (type.kind) {
    case Kind::string:
      return Json::parse(Json(text).dump(-1, ' ', false, Json::error_handler_t::replace));
    case Kind::fixed_text:
      return text_to_json(value);
    case Kind::fixed_bytes:
      // TensorStore wants all of the bytes in Zarr v2.
      return to_base64(format == Format::zarr2 ? text
                                               : text.substr(0, text.find_last_not_of('\0') + 1));
    case Kind::bytes:
    case Kind::opaque:
      return to_base64(text);
    case Kind::record:
      return record_to_json(value, type, format);
    case Kind::complex:
      return Json::array({real_to_json(value.first(number.size), number, format),
                          real_to_json(value.last(number.size), number, format)});
    default:
      return number.floating() ? real_to_json(value, number, format) : integer_to_json(value, type);
  }
}

}  // namespace

Fill parse_fill(const Json& value, const DataType& type) {
  const FillBytes parsed = parse_fill_bytes(value, type);
  if (!parsed) refuse_fill(value, type);
  return {as_bytes(*parsed), type};
}

Fill parse_fill(const Json& value, const DataType& type, const RecordLayout& layout) {
  const FillBytes stored = type.kind == Kind::record ? parse_bytes(value) : std::nullopt;
  if (!stored) return parse_fill(value, type);
  if (stored->size() != layout.stored_size()) refuse_fill(value, type);
  std::vector<std::byte> packed(type.size);
  layout.to_memory(as_bytes(*stored), packed);
  return {packed, type};
}

Json fill_to_json(const Fill& fill, const DataType& type, Format format) {
  return value_to_json(fill.stated(), type, format);
}

}  // namespace headrace
