// A codec's settings as programs really spell them. Null counts as missing.
#pragma once

#include <string>

#include "base/json.h"

namespace headrace {

// As read_setting(), for one that matters only when writing: out of range, it is the nearest
// within.
int read_level(const Json& configuration, const char* key, int fallback, int least, int most);
// In lower case and without quotes, whatever its type. Empty if it is missing.
std::string read_word(const Json& configuration, const char* key);
bool read_flag(const Json& configuration, const char* key);

}  // namespace headrace
