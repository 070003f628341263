#include "meaning/json_members.h"

#include <nlohmann/json.hpp>

namespace headrace {

const Json* list_member(const Json& object, std::string_view key) {
  const Json* const list = find_member(object, key);
  return list != nullptr && list->is_array() ? list : nullptr;
}

std::string string_member(const Json& object, std::string_view key) {
  const Json* const value = find_member(object, key);
  return value != nullptr && value->is_string() ? value->get<std::string>() : "";
}

std::string rename_to_original(Json& object, const std::string& key) {
  std::string new_key = "original_" + key;
  while (object.contains(new_key)) new_key.insert(0, "original_");
  Json value = std::move(object[key]);
  object.erase(key);
  object[new_key] = std::move(value);
  return new_key;
}

}  // namespace headrace
