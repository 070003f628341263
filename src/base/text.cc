#include "headrace/text.h"

#include <fmt/ranges.h>

#include <array>
#include <charconv>
#include <cmath>

#include "base/fail.h"
#include "base/strings.h"
#include "headrace/detail/parts.h"
#include "headrace/detail/typed_input.h"

namespace headrace {
namespace {

// The length of the valid, printable UTF-8 sequence at the start of `text`, or zero.
std::size_t printable_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return lead >= 0x20 && lead != 0x7f ? 1 : 0;
  const auto length = static_cast<std::size_t>(std::countl_one(lead));
  if (length < 2 || length > 4 || text.size() < length) return 0;
  std::uint32_t code = lead & (0x7fU >> length);
  for (const char next : text.substr(1, length - 1)) {
    if ((next & 0xc0) != 0x80) return 0;
    code = code << 6 | (next & 0x3fU);
  }
  // Below 0xa0 lie the C1 controls, which terminals obey.
  constexpr std::array<std::uint32_t, 3> kMinCodePoint = {0xa0, 0x800, 0x10000};
  const bool surrogate = code >= 0xd800 && code < 0xe000;
  return code >= kMinCodePoint[length - 2] && code <= 0x10ffff && !surrogate ? length : 0;
}

}  // namespace

std::uint64_t parse_size(std::string_view text) {
  const std::string lower = lowercase(trim(text));
  const std::size_t digits = std::min(lower.find_first_not_of("0123456789."), lower.size());
  const std::string_view unit = trim(std::string_view(lower).substr(digits));
  double scale = unit.empty() || unit == "b" ? 1 : 0;
  constexpr std::string_view kPrefixes = "kmgtp";
  if (const std::size_t at = unit.empty() ? kPrefixes.npos : kPrefixes.find(unit[0]);
      at != kPrefixes.npos) {
    const std::string_view rest = unit.substr(1);
    if (rest == "b") scale = std::pow(1000.0, at + 1);
    if (rest.empty() || rest == "i" || rest == "ib") scale = std::pow(1024.0, at + 1);
  }
  double number = 0;
  const auto [end, error] = std::from_chars(lower.data(), lower.data() + digits, number);
  if (scale == 0 || error != std::errc() || end != lower.data() + digits || number * scale > 9e18) {
    fail(ErrorKind::invalid_argument, "'{}' is not a size such as 512MiB, 2GB or 1.5g", text);
  }
  return static_cast<std::uint64_t>(std::llround(number * scale));
}

std::string format_size(std::uint64_t bytes) {
  constexpr std::array kUnits = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  auto number = static_cast<double>(bytes);
  std::size_t unit = 0;
  while (number >= 1024) {
    number /= 1024;
    ++unit;
  }
  if (number >= 999.5) return fmt::format("{:.0f} {}", number, kUnits[unit]);
  return fmt::format("{:.3g} {}", number, kUnits[unit]);
}

Shape parse_shape(std::string_view text) {
  Shape shape;
  for (const std::string& part : split_extents(text)) {
    const auto number = parse_integer(part);
    if (!number) {
      fail(ErrorKind::invalid_argument, "'{}' is not a list of whole numbers such as 64,64,64",
           text);
    }
    shape.push_back(*number);
  }
  return shape;
}

std::string format_shape(const Shape& shape) {
  return fmt::format("({}{})", fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
}

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const std::size_t length = printable_length(text);
    if (length > 0) {
      result += text.substr(0, length);
    } else {
      result += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    }
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return result;
}

std::string_view version() { return HEADRACE_VERSION; }

Part parse_part(std::string_view text) {
  const auto numbers = split(text, '/');
  const auto index = parse_integer(numbers.front());
  const auto count = parse_integer(numbers.back());
  if (numbers.size() != 2 || !index || !count) {
    fail(ErrorKind::invalid_argument, "the part '{:.80}' is not like 3/16", text);
  }
  return {*index, *count};
}

}  // namespace headrace
