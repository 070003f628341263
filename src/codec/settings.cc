#include "codec/settings.h"

#include <algorithm>

#include "base/strings.h"

namespace headrace {

int read_level(const Json& configuration, const char* key, int fallback, int least, int most) {
  const Json* given = find_member(configuration, key);
  if (given == nullptr) return fallback;
  return static_cast<int>(std::clamp<std::int64_t>(as_integer(*given, key), least, most));
}

std::string read_word(const Json& configuration, const char* key) {
  const Json* given = find_member(configuration, key);
  if (given == nullptr) return {};
  const std::string text = dump_json(*given);
  return lowercase(trim(text.starts_with('"') ? text.substr(1, text.size() - 2) : text));
}

bool read_flag(const Json& configuration, const char* key) {
  const std::string word = read_word(configuration, key);
  return word == "true" || word == "1";
}

}  // namespace headrace
