#include "meaning/ome_collection.h"

#include <map>
#include <nlohmann/json.hpp>

#include "base/strings.h"

namespace headrace {
namespace {

// The entries are paths, or objects that have one.
void warn_on_absent(const Json* list, const std::string& group, std::string_view what,
                    DatasetModel& dataset) {
  if (list == nullptr) return;
  for (const Json& entry : *list) {
    const Json* const name = entry.is_string() ? &entry : find_member(entry, "path");
    if (name == nullptr || !name->is_string()) {
      dataset.warnings.add(group, fmt::format("lists {} without a path", what));
      continue;
    }
    const std::string path = member_path(group, name->get_ref<const std::string&>());
    if (dataset.groups.contains(path)) continue;
    dataset.warnings.add(path, fmt::format("is listed as {}, but there is no such group", what));
  }
}

// Before 0.4, a well had only its path.
void supply_well_indexes(Json& plate, const std::string& path, DatasetModel& dataset) {
  const auto supply = [&](const char* lines, const char* key, std::size_t part) {
    std::map<std::string, std::size_t, std::less<>> places;
    const Json* const listed = list_member(plate, lines);
    for (std::size_t at = 0; listed != nullptr && at < listed->size(); ++at) {
      const Json* const name = find_member((*listed)[at], "name");
      if (name != nullptr && name->is_string()) places.emplace(name->get<std::string>(), at);
    }
    for (Json& well : plate["wells"]) {
      const Json* const own = find_member(well, "path");
      if (own == nullptr || !own->is_string() || well.contains(key)) continue;
      const std::vector<std::string_view> parts = split(own->get_ref<const std::string&>(), '/');
      const auto place = parts.size() == 2 ? places.find(parts[part]) : places.end();
      if (place != places.end()) {
        well[key] = place->second;
      } else {
        dataset.warnings.add(path, "has a well that lies in none of its rows and columns");
      }
    }
  };
  supply("rows", "rowIndex", 0);
  supply("columns", "columnIndex", 1);
}

}  // namespace

void complete_collection(Json& ome, const std::string& path, DatasetModel& dataset) {
  if (const Json* plate = find_member(ome, "plate")) {
    const Json* const wells = list_member(*plate, "wells");
    warn_on_absent(wells, path, "a well", dataset);
    if (wells != nullptr) supply_well_indexes(ome["plate"], path, dataset);
  }
  if (const Json* well = find_member(ome, "well")) {
    warn_on_absent(list_member(*well, "images"), path, "an image", dataset);
  }
  warn_on_absent(list_member(ome, "labels"), path, "a label image", dataset);
  if (!path.empty()) {
    warn_on_absent(list_member(ome, "series"), parent_path(path), "an image", dataset);
  }
  constexpr const char* kLayout = "bioformats2raw.layout";
  if (const Json* layout = find_member(ome, kLayout);
      layout != nullptr && (*layout == 1 || *layout == 2)) {
    ome[kLayout] = 3;
    dataset.warnings.add(path,
                         "has an early layout of bioformats2raw, which becomes layout 3. If a "
                         "METADATA.ome.xml lies beside it, put that into the copy's folder OME.");
  }
}

}  // namespace headrace
