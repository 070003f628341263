// Lenient access to attributes, in which a member of another type counts as absent.
#pragma once

#include <string>
#include <string_view>

#include "base/json.h"

namespace headrace {

// Returns the member at `key` if it is a list, and null otherwise.
const Json* list_member(const Json& object, std::string_view key);
// Returns the member at `key` if it is a string, and an empty string otherwise.
std::string string_member(const Json& object, std::string_view key);
// Renames the member `key`, which must exist, by prefixing "original_" until the name is unused.
// Returns the new name.
std::string rename_to_original(Json& object, const std::string& key);

// Serialises attributes as Metadata holds them.
inline std::string attributes_text(const Json& attributes) {
  return dump_json(attributes, -1, NonFinite::bare);
}

}  // namespace headrace
