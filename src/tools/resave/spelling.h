// How details files and scripts name an array.
#pragma once

#include <string>
#include <string_view>

#include "headrace/location.h"

namespace headrace {

// As Python's pathlib spells it: without "." parts, and without repeated or final slashes.
std::string tidy_path(std::string_view path);

// The path or URL of what is at `path` below `root`. A relative path stays so. Free of secrets.
std::string spell_below(const Location& root, const std::string& path);

// The same, but in an S3 bucket only the key.
std::string details_key(const Location& root, const std::string& path);

}  // namespace headrace
