#include "dataset/views/image_metadata.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "dataset/image/pyramid_levels.h"
#include "dataset/ome/ome_axes.h"
#include "dataset/ome/ome_coordinate_systems.h"
#include "dataset/ome/ome_display.h"
#include "dataset/ome/ome_meaning.h"
#include "dataset/ome/ome_multiscales.h"
#include "format/zarr/ome_attributes.h"

namespace headrace {
namespace {

void erase_from_list(Json& list, FunctionRef<bool(const Json&)> is_unwanted) {
  if (list.is_array())
    list.erase(std::remove_if(list.begin(), list.end(), is_unwanted), list.end());
}

// An axis that the entry has already keeps whatever else is said of it.
Json axes_to_json(const AxisList& axes, const Json& stated) {
  Json list = Json::array();
  for (const Axis& axis : axes) {
    const auto same = std::find_if(stated.begin(), stated.end(), [&](const Json& entry) {
      return string_member(entry, "name") == axis.name;
    });
    list.push_back(same != stated.end() ? *same : Json{{"name", axis.name}});
    if (same == stated.end() && !axis.type.empty()) list.back()["type"] = axis.type;
  }
  return list;
}

LevelTransform transform_of(const AxisList& axes) {
  LevelTransform transform;
  for (const Axis& axis : axes) {
    transform.scale.push_back(axis.step.value_or(1));
    transform.translation.push_back(axis.origin);
  }
  return transform;
}

class ImageRewriter {
 public:
  ImageRewriter(const std::map<std::string, Variable>& variables, const std::string& path,
                DatasetModel& model)
      : variables_(variables), path_(path), model_(model) {}

  // `before` is the attributes as they were.
  void rewrite(const Json& before, Json& ome) {
    for (Json& entry : ome["multiscales"]) {
      erase_from_list(entry["datasets"], [&](const Json& level) { return find(level) == nullptr; });
      const auto has_moved = [&](const Json& level) {
        const Meaning now = find(level)->meaning;
        const std::optional<Meaning> then = stated(before, level);
        return !then || names_of_axes(then->axes) != names_of_axes(now.axes) ||
               !is_same(transform_of(then->axes), transform_of(now.axes));
      };
      if (std::any_of(entry["datasets"].begin(), entry["datasets"].end(), has_moved))
        place(entry, ome);
    }
    erase_from_list(ome["multiscales"],
                    [](const Json& entry) { return entry["datasets"].empty(); });
    if (ome["multiscales"].empty()) {
      for (const char* key : {"multiscales", "omero", "image-label"}) ome.erase(key);
      return;
    }
    const Json& full = ome["multiscales"][0]["datasets"][0];
    const Meaning& meaning = find(full)->meaning;
    const std::optional<Meaning> then = stated(before, full);
    if (find(full)->role == Variable::Role::label || (then && then->channels == meaning.channels))
      return;
    if (!ome["omero"].is_object()) ome["omero"] = Json::object();
    ome["omero"].erase("channels");
    write_omero(meaning, ome["omero"]);
    if (meaning.channels.empty()) ome.erase("omero");
  }

 private:
  static bool is_same(const LevelTransform& a, const LevelTransform& b) {
    return a.scale == b.scale && a.translation == b.translation;
  }

  const Variable* find(const Json& level) const {
    const auto found = variables_.find(member_path(path_, stated_level_path(level)));
    return found != variables_.end() && found->second.is_of_image() ? &found->second : nullptr;
  }

  std::optional<Meaning> stated(const Json& before, const Json& level) const {
    const std::string relative = member_path("", stated_level_path(level));
    return read_ome_level(before, relative, model_.arrays.at(member_path(path_, relative)).shape);
  }

  // Gives the entry the axes of its levels, and each level its whole transformation.
  void place(Json& entry, Json& ome) {
    const AxisList& axes = find(entry["datasets"][0])->meaning.axes;
    if (!are_image_axes(axes)) {
      fail(ErrorKind::invalid_argument,
           "{}: an OME-Zarr image cannot have the axes ({}). To keep an axis, select a slice such "
           "as "
           "5:6 from it. Or name one of the image's arrays.",
           model_.name(path_), format_axes(axes));
    }
    if (axes.size() != entry["axes"].size() && entry.erase(kSetAsideKey) > 0)
      model_.warnings.add(path_, "gets other axes, so its further coordinate systems are left out");
    entry["axes"] = axes_to_json(axes, entry["axes"]);
    entry.erase(kTransformations);
    for (Json& level : entry["datasets"]) {
      level.erase(kSetAsideKey);
      level[kTransformations] = transform_to_json(transform_of(find(level)->meaning.axes));
    }
    // The plane that a viewer shows first may be gone.
    if (ome.contains("omero") && find_member(ome["omero"], "rdefs") != nullptr &&
        ome["omero"]["rdefs"].is_object()) {
      for (const char* key : {"defaultT", "defaultZ"}) ome["omero"]["rdefs"].erase(key);
    }
  }

  const std::map<std::string, Variable>& variables_;
  const std::string& path_;
  DatasetModel& model_;
};

}  // namespace

void update_image_metadata(const std::map<std::string, Variable>& variables,
                           const std::set<std::string>& members, DatasetModel& model) {
  for (auto& [path, group] : model.groups) {
    const bool lists_labels = base_name(path) == "labels";
    if (group.role == GroupModel::Role::other && !lists_labels) continue;
    const Json before = parse_json(group.attributes);
    Json attributes = before;
    Json& ome = ome_attributes(attributes);
    if (group.role != GroupModel::Role::other)
      ImageRewriter(variables, path, model).rewrite(before, ome);
    if (lists_labels && ome.contains("labels")) {
      erase_from_list(ome["labels"], [&, &above = path](const Json& name) {
        return name.is_string() && !members.contains(member_path(above, name.get<std::string>()));
      });
    }
    if (!ome.contains("multiscales")) group.role = GroupModel::Role::other;
    group.attributes = attributes_text(attributes);
  }
}

}  // namespace headrace
