#include "base/utf8.h"

#include <array>
#include <bit>
#include <locale>

#include "base/bytes.h"

namespace headrace {

bool is_utf8(std::string_view text) {
  const Bytes bytes = as_bytes(text);
  for (std::size_t at = 0; at < bytes.size();) {
    if (bytes.size() - at >= 8 && (load<std::uint64_t>(&bytes[at]) & 0x8080808080808080) == 0) {
      at += 8;
      continue;
    }
    const auto lead = load<std::uint8_t>(&bytes[at++]);
    if (lead < 0x80) continue;
    const auto more = static_cast<std::size_t>(std::countl_one(lead) - 1);
    if (more < 1 || more > 3 || more > bytes.size() - at) return false;
    std::uint32_t code = lead & (0x3fU >> more);
    for (const std::size_t end = at + more; at < end; ++at) {
      const auto next = load<std::uint8_t>(&bytes[at]);
      if ((next & 0xc0) != 0x80) return false;
      code = code << 6 | (next & 0x3fU);
    }
    constexpr std::array<std::uint32_t, 4> kMinCodePoint = {0, 0x80, 0x800, 0x10000};
    if (code < kMinCodePoint[more] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
      return false;
  }
  return true;
}

std::optional<std::string> utf16_to_utf8(std::u16string_view text) {
  using Converter = std::codecvt<char16_t, char8_t, std::mbstate_t>;
  // A code unit becomes at most three bytes.
  std::u8string converted(3 * text.size(), u8'\0');
  const char16_t* const end = text.data() + text.size();
  const char16_t* read = nullptr;
  char8_t* written = nullptr;
  std::mbstate_t state = {};
  std::use_facet<Converter>(std::locale::classic())
      .out(state, text.data(), end, read, converted.data(), converted.data() + converted.size(),
           written);
  if (read != end) return std::nullopt;
  return std::string(converted.data(), written);
}

std::string latin1_to_utf8(std::string_view text) {
  // Latin-1 is the first 256 code points, so each byte is a UTF-16 code unit and none a surrogate.
  const auto* const bytes = reinterpret_cast<const unsigned char*>(text.data());
  return utf16_to_utf8(std::u16string(bytes, bytes + text.size())).value_or("");
}

std::string utf8_or_latin1(std::string_view text) {
  return is_utf8(text) ? std::string(text) : latin1_to_utf8(text);
}

void append_utf8(std::string& text, char32_t code) {
  if (code > 0x10ffff) code = 0xfffd;
  int more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  text += static_cast<char>(more == 0 ? code : (0xff80U >> more & 0xffU) | code >> 6 * more);
  while (more-- > 0) text += static_cast<char>(0x80U | (code >> 6 * more & 0x3fU));
}

std::u32string code_points(std::string_view text) {
  std::u32string codes;
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    const int ones = std::countl_one(byte);
    if (ones != 1 || codes.empty()) codes.push_back(0);
    codes.back() = codes.back() << 6 | (byte & 0x7fU >> ones);
  }
  return codes;
}

std::size_t find_surrogate(std::string_view text) {
  const auto byte = [&](std::size_t at) { return static_cast<unsigned char>(text[at]); };
  for (std::size_t at = 0; at + 2 < text.size(); ++at) {
    if (byte(at) == 0xed && (byte(at + 1) & 0xe0) == 0xa0 && (byte(at + 2) & 0xc0) == 0x80)
      return at;
  }
  return std::string_view::npos;
}

}  // namespace headrace
