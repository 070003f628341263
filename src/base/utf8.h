// Between code points and UTF-8. A surrogate is treated as any other code point, because JSON and
// NumPy's text may hold one alone.
#pragma once

#include <string>
#include <string_view>

namespace headrace {

constexpr bool is_surrogate(char32_t code) { return code >= 0xd800 && code < 0xe000; }

// As strict as Python: no overlong forms, no surrogates and nothing beyond U+10FFFF.
bool is_utf8(std::string_view text);
// What is beyond Unicode becomes U+FFFD.
void append_utf8(std::string& text, char32_t code);
// `text` must be well formed.
std::u32string code_points(std::string_view text);
// Where the first surrogate's three bytes start, or npos.
std::size_t find_surrogate(std::string_view text);

}  // namespace headrace
