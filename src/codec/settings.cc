#include "codec/settings.h"

#include <algorithm>

#include "base/fail.h"
#include "base/strings.h"

namespace headrace {

int read_setting(const Json& configuration, const char* key, int fallback, int min_value,
                 int max_value) {
  const Json* given = find_member(configuration, key);
  const std::int64_t value = given == nullptr ? fallback : as_integer(*given, key);
  if (value < min_value || value > max_value) {
    fail(ErrorKind::damaged, "the codec's {} must be between {} and {}, not {}", key, min_value,
         max_value, value);
  }
  return static_cast<int>(value);
}

int read_clamped_setting(const Json& configuration, const char* key, int fallback, int min_value,
                         int max_value) {
  const Json* given = find_member(configuration, key);
  if (given == nullptr) return fallback;
  return static_cast<int>(std::clamp<std::int64_t>(as_integer(*given, key), min_value, max_value));
}

std::string read_text_setting(const Json& configuration, const char* key) {
  const Json* given = find_member(configuration, key);
  if (given == nullptr) return {};
  const std::string text = dump_json(*given);
  return lowercase(trim(text.starts_with('"') ? text.substr(1, text.size() - 2) : text));
}

bool read_bool_setting(const Json& configuration, const char* key) {
  const std::string word = read_text_setting(configuration, key);
  return word == "true" || word == "1";
}

}  // namespace headrace
