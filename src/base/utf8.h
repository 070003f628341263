// Conversions to and from UTF-8, which is the encoding of all text inside headrace.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace headrace {

constexpr bool is_surrogate(char32_t code) { return code >= 0xd800 && code < 0xe000; }

// As strict as Python: no overlong forms, no surrogates and nothing beyond U+10FFFF.
bool is_utf8(std::string_view text);

// No value if `text` has an unpaired surrogate.
std::optional<std::string> utf16_to_utf8(std::u16string_view text);
std::string latin1_to_utf8(std::string_view text);
// For formats that name no encoding. Text that is not valid UTF-8 is converted from Latin-1, which
// is nearly always right and loses no byte.
std::string utf8_or_latin1(std::string_view text);

// The rest treat a surrogate as any other code point, because JSON and NumPy's text may hold an
// unpaired one.

// A code point beyond Unicode becomes U+FFFD.
void append_utf8(std::string& text, char32_t code);
// `text` must be well formed.
std::u32string code_points(std::string_view text);
// Where the first surrogate's three bytes start, or npos.
std::size_t find_surrogate(std::string_view text);

}  // namespace headrace
