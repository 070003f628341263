#include "format/zarr/ome_attributes.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

namespace headrace {
namespace {

constexpr auto kVersionedOmeParts = std::to_array({"multiscales", "image-label", "plate", "well"});

bool has_nested_ome(const Json& attributes) {
  const Json* const ome = find_member(attributes, "ome");
  if (ome == nullptr || !ome->is_object()) return false;
  const auto has = [&](const char* key) { return ome->contains(key); };
  const auto has_list = [&](const char* key) { return has(key) && (*ome)[key].is_array(); };
  return has("version") || std::ranges::any_of(kVersionedOmeParts, has) ||
         has("bioformats2raw.layout") || has_list("labels") || has_list("series");
}

}  // namespace

const Json& ome_attributes(const Json& attributes) {
  return has_nested_ome(attributes) ? attributes["ome"] : attributes;
}

Json& ome_attributes(Json& attributes) {
  return has_nested_ome(attributes) ? attributes["ome"] : attributes;
}

Json new_ome_attributes(const char* key, Json value, bool nested) {
  if (value.is_object()) value["version"] = nested ? "0.5" : "0.4";
  return nested ? Json{{"ome", {{"version", "0.5"}, {key, value}}}} : Json{{key, value}};
}

std::string stated_ome_version(const Json& attributes) {
  const Json& ome = ome_attributes(attributes);
  const Json* version = has_nested_ome(attributes) ? find_member(ome, "version") : nullptr;
  for (const char* key : kVersionedOmeParts) {
    const Json* const part = find_member(ome, key);
    if (part == nullptr || version != nullptr) continue;
    version = find_member(*part, "version");
    for (std::size_t at = 0; version == nullptr && part->is_array() && at < part->size(); ++at) {
      version = find_member((*part)[at], "version");
    }
  }
  if (version == nullptr) return {};
  return version->is_string() ? version->get<std::string>() : dump_json(*version);
}

std::string_view ome_release(std::string_view stated) {
  return stated.substr(0, stated.find_first_not_of("0123456789", stated.find('.') + 1));
}

void for_each_versioned_part(Json& ome, FunctionRef<void(Json&)> visit) {
  for (const char* key : kVersionedOmeParts) {
    if (!ome.contains(key)) continue;
    Json& part = ome[key];
    if (part.is_object()) visit(part);
    for (std::size_t at = 0; part.is_array() && at < part.size(); ++at) {
      if (part[at].is_object()) visit(part[at]);
    }
  }
}

}  // namespace headrace
