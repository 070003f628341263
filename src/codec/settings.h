// Reads a codec's settings from its configuration, in the spellings that programs really write. A
// null value counts as missing.
#pragma once

#include <string>

#include "base/json.h"

namespace headrace {

// An integer, or `fallback` if it is missing. Throws if it is out of range.
int read_setting(const Json& configuration, const char* key, int fallback, int min_value,
                 int max_value);
// As read_setting(), but clamps a value that is out of range. For settings that matter only when
// writing, and so should not keep an array from being read.
int read_clamped_setting(const Json& configuration, const char* key, int fallback, int min_value,
                         int max_value);
// A value of any JSON type as text, in lower case and without quotes. Empty if it is missing.
std::string read_text_setting(const Json& configuration, const char* key);
// True for true or 1, with or without quotes.
bool read_bool_setting(const Json& configuration, const char* key);

}  // namespace headrace
