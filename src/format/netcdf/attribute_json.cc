#include "format/netcdf/attribute_json.h"

#include <algorithm>
#include <cmath>

#include "base/fail.h"
#include "base/input_limits.h"
#include "base/utf8.h"

namespace headrace {
namespace {

using enum DataType::Kind;

std::uint64_t load_unsigned(Bytes bytes) {
  std::uint64_t number = 0;
  std::memcpy(&number, bytes.data(), bytes.size());
  return number;
}

std::int64_t load_signed(Bytes bytes) {
  const std::size_t spare = 64 - 8 * bytes.size();
  return static_cast<std::int64_t>(load_unsigned(bytes) << spare) >> spare;
}

double load_real(Bytes bytes) {
  if (bytes.size() == 8) return load<double>(bytes.data());
  if (bytes.size() == 4) return load<float>(bytes.data());
  const int half = load<std::uint16_t>(bytes.data());
  const int exponent = half >> 10 & 31;
  const int fraction = half & 1023;
  double size = std::ldexp(exponent == 0 ? 2 * fraction : 1024 + fraction, exponent - 25);
  if (exponent == 31) size = fraction == 0 ? INFINITY : NAN;
  return half >> 15 != 0 ? -size : size;
}

std::string format_real(Bytes bytes) {
  const double number = load_real(bytes);
  if (std::isnan(number)) return "NaN";
  if (std::isinf(number)) return number > 0 ? "Infinity" : "-Infinity";
  const std::string text = fmt::format("{}", number);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

std::string_view unpadded(std::string_view text) {
  return text.substr(0, text.find_last_not_of('\0') + 1);
}

}  // namespace

void AttributeJson::add(std::string_view name, const DataType& type, const Shape& shape,
                        Bytes values) {
  member(name, [&] { list(type, shape, values); });
  if (type.kind != signed_integer && type.kind != unsigned_integer && type.kind != floating) return;
  if (!types_.empty()) types_ += ", ";
  quote(name, types_);
  types_ += ": \"" + type.code() + '"';
}

void AttributeJson::add_text(std::string_view name, std::string_view text) {
  member(name, [&] { quote(unpadded(text), json_); });
}

void AttributeJson::member(std::string_view name, FunctionRef<void()> write) {
  saw_latin1_ = false;
  if (!json_.empty()) json_ += ", ";
  quote(name, json_);
  json_ += ": ";
  write();
  if (saw_latin1_) {
    warnings_.push_back(fmt::format("the attribute '{:.80}' is not UTF-8, so it is read as Latin-1",
                                    utf8_or_latin1(name)));
  }
}

void AttributeJson::list(const DataType& type, std::span<const std::int64_t> shape, Bytes values) {
  if (shape.empty()) return value(type, values);
  const auto count = values.empty() ? 0 : static_cast<std::size_t>(shape[0]);
  json_ += '[';
  for (std::size_t i = 0; i < count; ++i) {
    if (i > 0) json_ += ", ";
    const std::size_t each = values.size() / count;
    list(type, shape.subspan(1), values.subspan(i * each, each));
  }
  json_ += ']';
}

void AttributeJson::value(const DataType& type, Bytes bytes) {
  if (json_.size() > kMaxMetadataSize) {
    fail(ErrorKind::unsupported, "the attributes take more than the {} MiB that are supported",
         kMaxMetadataSize / kMiB);
  }
  if (type.variable()) return quote(load<std::string_view>(bytes.data()), json_);
  if (type.kind == fixed_bytes) return quote(unpadded(as_text(bytes)), json_);
  if (type.kind == complex) return list({floating, type.size / 2}, Shape{2}, bytes);
  if (type.kind == opaque) return list({}, Shape{std::ssize(bytes)}, bytes);
  if (type.kind == record) {
    for (const DataType::Field& field : type.fields) {
      json_ += &field == type.fields.data() ? "{" : ", ";
      quote(field.name, json_);
      json_ += ": ";
      list(field.type, field.shape, bytes.first(field.size()));
      bytes = bytes.subspan(field.size());
    }
    json_ += '}';
  } else if (type.kind == boolean) {
    json_ += load_unsigned(bytes) != 0 ? "true" : "false";
  } else if (type.kind == floating) {
    json_ += format_real(bytes);
  } else {
    json_ += type.kind == unsigned_integer ? std::to_string(load_unsigned(bytes))
                                           : std::to_string(load_signed(bytes));
  }
}

void AttributeJson::quote(std::string_view text, std::string& json) {
  const std::string valid = utf8_or_latin1(text);
  saw_latin1_ |= valid.size() != text.size();
  json += '"';
  for (const char each : valid) {
    if (each == '"' || each == '\\') json += '\\';
    if (static_cast<unsigned char>(each) < 0x20) {
      json += fmt::format("\\u{:04x}", static_cast<int>(each));
    } else {
      json += each;
    }
  }
  json += '"';
}

}  // namespace headrace
