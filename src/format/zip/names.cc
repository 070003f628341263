#include "format/zip/names.h"

#include <algorithm>
#include <array>

#include "base/utf8.h"

namespace headrace::zip {
namespace {

constexpr std::array<char16_t, 128> kUpperCp437 = {
    0x00c7, 0x00fc, 0x00e9, 0x00e2, 0x00e4, 0x00e0, 0x00e5, 0x00e7, 0x00ea, 0x00eb, 0x00e8, 0x00ef,
    0x00ee, 0x00ec, 0x00c4, 0x00c5, 0x00c9, 0x00e6, 0x00c6, 0x00f4, 0x00f6, 0x00f2, 0x00fb, 0x00f9,
    0x00ff, 0x00d6, 0x00dc, 0x00a2, 0x00a3, 0x00a5, 0x20a7, 0x0192, 0x00e1, 0x00ed, 0x00f3, 0x00fa,
    0x00f1, 0x00d1, 0x00aa, 0x00ba, 0x00bf, 0x2310, 0x00ac, 0x00bd, 0x00bc, 0x00a1, 0x00ab, 0x00bb,
    0x2591, 0x2592, 0x2593, 0x2502, 0x2524, 0x2561, 0x2562, 0x2556, 0x2555, 0x2563, 0x2551, 0x2557,
    0x255d, 0x255c, 0x255b, 0x2510, 0x2514, 0x2534, 0x252c, 0x251c, 0x2500, 0x253c, 0x255e, 0x255f,
    0x255a, 0x2554, 0x2569, 0x2566, 0x2560, 0x2550, 0x256c, 0x2567, 0x2568, 0x2564, 0x2565, 0x2559,
    0x2558, 0x2552, 0x2553, 0x256b, 0x256a, 0x2518, 0x250c, 0x2588, 0x2584, 0x258c, 0x2590, 0x2580,
    0x03b1, 0x00df, 0x0393, 0x03c0, 0x03a3, 0x03c3, 0x00b5, 0x03c4, 0x03a6, 0x0398, 0x03a9, 0x03b4,
    0x221e, 0x03c6, 0x03b5, 0x2229, 0x2261, 0x00b1, 0x2265, 0x2264, 0x2320, 0x2321, 0x00f7, 0x2248,
    0x00b0, 0x2219, 0x00b7, 0x221a, 0x207f, 0x00b2, 0x25a0, 0x00a0};

}  // namespace

// Converts an entry's name. One that is not marked as UTF-8 should be CP437, but Unix programs omit
// the mark, so valid UTF-8 is taken as that.
std::string to_utf8(std::string_view name, bool marked_utf8) {
  if (marked_utf8 || is_utf8(name)) return std::string(name);
  std::string text;
  for (const char letter : name) {
    const auto byte = static_cast<unsigned char>(letter);
    append_utf8(text, byte < 0x80 ? char16_t{byte} : kUpperCp437[byte - 0x80]);
  }
  return text;
}

// Normalises an entry's name: joins its parts with '/', and drops those that are empty or ".".
// Returns nothing if a part is "..".
std::optional<std::string> to_key(std::string_view name) {
  std::string key;
  for (std::size_t start = 0, end = 0; start < name.size(); start = end + 1) {
    end = std::min(name.find_first_of("/\\", start), name.size());
    const std::string_view part = name.substr(start, end - start);
    if (part == "..") return std::nullopt;
    if (part.empty() || part == ".") continue;
    if (!key.empty()) key += '/';
    key += part;
  }
  return key;
}

// Whether this is a file that macOS or Windows adds to folders.
bool is_litter(std::string_view key) {
  const std::string_view name = key.substr(key.rfind('/') + 1);
  return key.starts_with("__MACOSX/") || key.find("/__MACOSX/") != std::string_view::npos ||
         name.starts_with("._") || name == ".DS_Store" || name == "Thumbs.db" ||
         name == "desktop.ini";
}

}  // namespace headrace::zip
