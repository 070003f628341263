// The names of an archive's entries, as keys.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace headrace::zip {

// Names that are not marked as UTF-8 should be CP437, but Unix programs leave the mark out.
std::string to_utf8(std::string_view name, bool marked_utf8);

// With '/' between its parts, none of which is empty or ".". Empty if one is "..".
std::optional<std::string> to_key(std::string_view name);

// Whether a desktop left it there.
bool is_litter(std::string_view key);

}  // namespace headrace::zip
