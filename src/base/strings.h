// Small functions on strings.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace headrace {

std::string_view trim(std::string_view text);
// ASCII only.
std::string lowercase(std::string_view text);
// Keeps empty parts, so the result is never empty.
std::vector<std::string_view> split(std::string_view text, char separator);
// Empty unless all of `text` is one decimal number.
std::optional<std::int64_t> parse_integer(std::string_view text);
// The same for a finite number, which may have a fraction and an exponent.
std::optional<double> parse_number(std::string_view text);
// Undoes a URL's %XX escapes. A stray % stays.
std::string percent_decode(std::string_view text);
// Such as "1 object" or "3 objects".
std::string counted(std::uint64_t number, std::string_view noun);
// Such as "1 axis" or "3 axes".
std::string counted_axes(std::uint64_t number);

}  // namespace headrace
