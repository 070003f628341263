#include "format/fill_number.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>

#include "base/number_format.h"
#include "base/strings.h"

namespace headrace {
namespace {

using Kind = DataType::Kind;

template <typename T, typename... Base>
std::optional<T> from_text(std::string_view text, Base... base) {
  T number{};
  const auto [end, error] =
      std::from_chars(text.data(), text.data() + text.size(), number, base...);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

// Every scalar is read from its text, so that quotes make no difference.
std::string text_of(const Json& value) {
  if (value.is_boolean()) return value.get<bool>() ? "1" : "0";
  if (!value.is_string()) return dump_json(value, -1, NonFinite::bare);
  std::string text = lowercase(trim(value.get_ref<const std::string&>()));
  if (text == "true") return "1";
  if (text == "false") return "0";
  return text;
}

std::uint64_t real_bits(double value, const NumberType& type) {
  std::uint64_t bits = 0;
  cast_numbers(kDouble, &value, type, &bits, 1);
  return bits;
}

double real_value(std::uint64_t bits, const NumberType& type) {
  double value = 0;
  cast_numbers(type, &bits, kDouble, &value, 1);
  return value;
}

int unused_bits_of(const DataType& type) {
  return 64 - (type.format != nullptr ? type.format->bits : 8 * static_cast<int>(type.size));
}

std::uint64_t bits_of(Bytes value) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, value.data(), value.size());
  return bits;
}

// Sets count = count * factor + more. Returns false instead if that could overflow.
bool extend_count(std::int64_t& count, std::int64_t factor, std::int64_t more) {
  if (std::abs(count) >= (INT64_MAX - more) / factor) return false;
  count = count * factor + more;
  return true;
}

// Converts a date such as "2001-02-03t04:05:06.789" to a count of `unit`. The text must end with
// the field of that unit.
std::optional<std::int64_t> count_since_1970(std::string_view text, std::string_view unit) {
  constexpr std::array<std::string_view, 12> kUnits = {"Y",  "M",  "D",  "h",  "m",  "s",
                                                       "ms", "us", "ns", "ps", "fs", "as"};
  constexpr std::string_view kPattern = "0000-00-00t00:00:00.000000000000000000";
  constexpr std::array<std::size_t, 12> kEnds = {4, 7, 10, 13, 16, 19, 23, 26, 29, 32, 35, 38};
  const auto last = static_cast<std::size_t>(std::ranges::find(kUnits, unit == "W" ? "D" : unit) -
                                             kUnits.begin());
  const auto fits = [](char given, char form) {
    return form == '0' ? given >= '0' && given <= '9' : given == form;
  };
  if (last == kUnits.size() || !std::ranges::equal(text, kPattern.substr(0, kEnds[last]), fits)) {
    return std::nullopt;
  }
  // These follow kUnits: the digits of each field, and how many of it make one of the field before.
  // Months and days are counted by the calendar instead.
  constexpr std::array<std::size_t, 12> kDigits = {4, 2, 2, 2, 2, 2, 3, 3, 3, 3, 3, 3};
  constexpr std::array<int, 12> kFactors = {0,    0,    0,    24,   60,   60,
                                            1000, 1000, 1000, 1000, 1000, 1000};
  const auto field = [&](std::size_t i) {
    const std::size_t digits = kDigits[i];
    return i > last ? 1 : from_text<int>(text.substr(kEnds[i] - digits, digits)).value_or(0);
  };
  const auto date = std::chrono::year(field(0)) / field(1) / field(2);
  if (!date.ok()) return std::nullopt;
  if (last < 2) return last == 0 ? field(0) - 1970 : (field(0) - 1970) * 12 + field(1) - 1;
  std::int64_t count = std::chrono::sys_days(date).time_since_epoch().count();
  if (unit == "W") return count % 7 == 0 ? std::optional(count / 7) : std::nullopt;
  for (std::size_t i = 3; i <= last; ++i) {
    const int factor = kFactors[i];
    if (field(i) >= factor || !extend_count(count, factor, field(i))) return std::nullopt;
  }
  return count;
}

}  // namespace

std::optional<std::uint64_t> parse_real(const Json& value, const NumberType& type) {
  const std::string text = text_of(value);
  if (text.starts_with("0x")) {
    return text.size() == 2 + 2 * type.size ? from_text<std::uint64_t>(text.substr(2), 16)
                                            : std::nullopt;
  }
  const auto number = from_text<double>(text.starts_with('+') ? text.substr(1) : text);
  if (!number) return std::nullopt;
  const std::uint64_t bits = real_bits(*number, type);
  // A type without infinity overflows to NaN.
  if (std::isnan(real_value(bits, type)) && !std::isnan(*number)) return std::nullopt;
  return bits;
}

std::optional<std::uint64_t> parse_integer_bits(const Json& value, const DataType& type) {
  std::string text = text_of(value);
  if (const auto real = from_text<double>(text);
      real && text.find_first_of(".e") != std::string::npos && *real == std::floor(*real)) {
    text = fmt::format("{:.0f}", *real + 0.0);
  }
  const int unused_bits = unused_bits_of(type);
  if (number_type(type).kind != Kind::unsigned_integer && type.kind != Kind::boolean) {
    const auto number = from_text<std::int64_t>(text);
    const std::int64_t max = std::numeric_limits<std::int64_t>::max() >> unused_bits;
    if (!number || *number > max || *number < -max - 1) return std::nullopt;
    return static_cast<std::uint64_t>(*number) << unused_bits >> unused_bits;
  }
  const auto number = from_text<std::uint64_t>(text);
  const std::uint64_t max = type.kind == Kind::boolean ? 1 : ~std::uint64_t{0} >> unused_bits;
  return number && *number <= max ? number : std::nullopt;
}

std::optional<std::uint64_t> parse_time(const Json& value, const DataType& type) {
  const std::string text = text_of(value);
  if (text == "nat") return std::uint64_t{1} << 63;
  if (value.is_string() && type.kind == Kind::datetime && !type.unit.empty()) {
    const std::size_t digits = type.unit.find_first_not_of("0123456789");
    const std::int64_t factor = parse_integer(type.unit.substr(0, digits)).value_or(1);
    if (const auto count = count_since_1970(text, type.unit.substr(digits))) {
      if (*count % factor != 0) return std::nullopt;
      return static_cast<std::uint64_t>(*count / factor);
    }
  }
  return parse_integer_bits(value, type);
}

Json real_to_json(Bytes value, const NumberType& type, Format format) {
  const std::uint64_t bits = bits_of(value);
  const double number = real_value(bits, type);
  if (std::isinf(number)) return number > 0 ? "Infinity" : "-Infinity";
  if (!std::isnan(number)) return number;
  const bool canonical = bits == real_bits(std::numeric_limits<double>::quiet_NaN(), type);
  if (canonical || format == Format::zarr2) return "NaN";
  return fmt::format("0x{:0{}x}", bits, 2 * value.size());
}

Json integer_to_json(Bytes value, const DataType& type) {
  if (type.kind == Kind::boolean) return bits_of(value) != 0;
  const int unused_bits = unused_bits_of(type);
  const std::uint64_t high = bits_of(value) << unused_bits;
  if (number_type(type).kind == Kind::unsigned_integer) return high >> unused_bits;
  return static_cast<std::int64_t>(high) >> unused_bits;
}

}  // namespace headrace
