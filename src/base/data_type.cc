#include "headrace/data_type.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <set>

#include "base/fail.h"
#include "base/input_limits.h"
#include "base/json.h"
#include "base/number_format.h"
#include "base/strings.h"

namespace headrace {
namespace {

using Kind = DataType::Kind;
using enum DataType::Kind;

struct Named {
  Kind kind;
  std::size_t size;
  std::string_view name;
  std::string_view code;
};

constexpr std::array<Named, 18> kTypes = {{
    {boolean, 1, "bool", "b1"},
    {signed_integer, 1, "int8", "i1"},
    {signed_integer, 2, "int16", "i2"},
    {signed_integer, 4, "int32", "i4"},
    {signed_integer, 8, "int64", "i8"},
    {unsigned_integer, 1, "uint8", "u1"},
    {unsigned_integer, 2, "uint16", "u2"},
    {unsigned_integer, 4, "uint32", "u4"},
    {unsigned_integer, 8, "uint64", "u8"},
    {floating, 2, "float16", "f2"},
    {floating, 4, "float32", "f4"},
    {floating, 8, "float64", "f8"},
    {complex, 8, "complex64", "c8"},
    {complex, 16, "complex128", "c16"},
    {datetime, 8, "datetime64", "M8"},
    {timedelta, 8, "timedelta64", "m8"},
    {string, sizeof(std::string_view), "string", "T"},
    {bytes, sizeof(std::string_view), "bytes", "O"},
}};

// The kinds that are spelled as a letter and a length.
struct Sized {
  Kind kind;
  char letter;
  std::size_t unit;
};

constexpr std::array<Sized, 3> kSized = {
    {{fixed_bytes, 'S', 1}, {fixed_text, 'U', 4}, {opaque, 'V', 1}}};

constexpr std::array<std::string_view, 13> kUnits = {"Y",  "M",  "W",  "D",  "h",  "m", "s",
                                                     "ms", "us", "ns", "ps", "fs", "as"};

[[noreturn]] void refuse(std::string_view text) {
  fail(ErrorKind::unsupported, "the data type '{:.80}' is not supported", text);
}

// From "[10ms]" to "10ms". Each unit has one spelling, so that equal types compare equal.
std::string parse_unit(std::string_view bracketed, std::string_view whole) {
  if (bracketed.empty() || bracketed == "[generic]") return {};
  if (!bracketed.ends_with(']')) refuse(whole);
  const std::string_view text = bracketed.substr(1, bracketed.size() - 2);
  const std::size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
  const std::int64_t factor = digits == 0 ? 1 : parse_integer(text.substr(0, digits)).value_or(0);
  const std::string_view unit = text.substr(digits) == "μs" ? "us" : text.substr(digits);
  if (factor < 1 || factor > INT32_MAX || std::ranges::count(kUnits, unit) == 0) refuse(whole);
  return factor == 1 ? std::string(unit) : fmt::format("{}{}", factor, unit);
}

DataType from_json(const Json& json) {
  if (!json.is_array()) return DataType::parse(as_string(json, "type"));
  std::vector<DataType::Field> fields;
  for (const Json& item : json) {
    if (!item.is_array() || item.size() < 2 || item.size() > 3) refuse(dump_json(json));
    fields.push_back({as_string(item[0], "name"), from_json(item[1])});
    if (item.size() == 2) continue;
    for (const Json& extent : item[2]) fields.back().shape.push_back(as_integer(extent, "shape"));
  }
  return DataType::record_of(std::move(fields));
}

std::string spell(const DataType& type, std::string_view Named::* spelling);

Json fields_to_json(const DataType& type, std::string_view Named::* spelling) {
  Json list = Json::array();
  for (const DataType::Field& field : type.fields) {
    list.push_back(
        Json::array({field.name, field.type.kind == record ? fields_to_json(field.type, spelling)
                                                           : Json(spell(field.type, spelling))}));
    if (!field.shape.empty()) list.back().push_back(field.shape);
  }
  return list;
}

std::string spell(const DataType& type, std::string_view Named::* spelling) {
  if (type.kind == record) return dump_json(fields_to_json(type, spelling));
  if (type.format != nullptr) return std::string(type.format->name);
  for (const Named& named : kTypes) {
    if (named.kind != type.kind || named.size != type.size) continue;
    return type.unit.empty() ? std::string(named.*spelling)
                             : fmt::format("{}[{}]", named.*spelling, type.unit);
  }
  for (const Sized& sized : kSized) {
    if (sized.kind == type.kind && type.size % sized.unit == 0) {
      return sized.letter + std::to_string(type.size / sized.unit);
    }
  }
  fail(ErrorKind::invalid_argument, "no data type of that kind has {}", counted(type.size, "byte"));
}

void check_size(double size) {
  if (size >= 1 && size <= kMaxValueSize) return;
  fail(ErrorKind::unsupported,
       "a value of this data type has {:.0f} bytes; from 1 to {} are supported", size,
       kMaxValueSize);
}

}  // namespace

DataType DataType::parse(std::string_view text) {
  if (text.starts_with('[')) return from_json(parse_json(text));
  if (const NumberFormat* format = NumberFormat::find(lowercase(text)))
    return {.kind = low_precision, .size = format->size(), .format = format};
  const std::string_view stem = text.substr(0, text.find('['));
  for (const Named& named : kTypes) {
    const bool timed = named.kind == datetime || named.kind == timedelta;
    if ((lowercase(stem) == named.name || stem == named.code) && (timed || stem == text)) {
      return {named.kind, named.size, parse_unit(text.substr(stem.size()), text)};
    }
  }
  for (const Sized& sized : kSized) {
    const auto length =
        text.starts_with(sized.letter) ? parse_integer(text.substr(1)) : std::nullopt;
    if (!length) continue;
    check_size(static_cast<double>(*length) * static_cast<double>(sized.unit));
    return {sized.kind, static_cast<std::size_t>(*length) * sized.unit};
  }
  refuse(text);
}

DataType DataType::record_of(std::vector<Field> fields) {
  std::set<std::string_view> names;
  double size = 0;
  for (const Field& field : fields) {
    if (field.name.empty() || !names.insert(field.name).second) {
      fail(ErrorKind::unsupported,
           "each field of a record needs a name of its own, unlike '{:.80}'", field.name);
    }
    if (field.type.variable()) {
      fail(ErrorKind::unsupported,
           "the field '{:.80}' has variable length, which a record cannot hold", field.name);
    }
    auto field_size = static_cast<double>(field.type.size);
    for (const std::int64_t extent : field.shape)
      check_size(field_size *= static_cast<double>(extent));
    size += field_size;
  }
  check_size(size);
  return {record, static_cast<std::size_t>(size), {}, std::move(fields)};
}

std::string DataType::name() const { return spell(*this, &Named::name); }
std::string DataType::code() const { return spell(*this, &Named::code); }

std::size_t DataType::swap_size() const {
  if (kind == complex) return size / 2;
  if (kind == fixed_text) return 4;
  return kind == fixed_bytes || kind == opaque || kind == record || variable() ? 1 : size;
}

bool operator==(const DataType& a, const DataType& b) {
  const auto same = [](const DataType::Field& x, const DataType::Field& y) {
    return x.name == y.name && x.type == y.type && x.shape == y.shape;
  };
  return a.kind == b.kind && a.size == b.size && a.unit == b.unit && a.format == b.format &&
         std::ranges::equal(a.fields, b.fields, same);
}

std::size_t DataType::Field::size() const {
  std::size_t total = type.size;
  for (const std::int64_t extent : shape) total *= static_cast<std::size_t>(extent);
  return total;
}

}  // namespace headrace
