#include "dataset/ome/ome_coordinate_systems.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "base/fail.h"
#include "dataset/ome/ome_multiscales.h"

namespace headrace {
namespace {

// Removes the member and returns it, or null if there is none.
Json take_member(Json& object, const char* key) {
  if (!object.contains(key)) return {};
  Json value = std::move(object[key]);
  object.erase(key);
  return value;
}

// Whether the transformation that was set aside in an entry of "datasets" still equals `transform`.
bool is_as_set_aside(const Json& dataset, const LevelTransform& transform) {
  const Json* const original = list_member(dataset, kSetAsideKey);
  if (original == nullptr) return false;
  const auto stated =
      parse_level_transform(Json{{kTransformations, *original}}, transform.scale.size());
  return stated && stated->scale == transform.scale && stated->translation == transform.translation;
}

// Gives an entry of "datasets" one transformation, from its array to the system named `intrinsic`.
void restore_level(Json& dataset, const LevelTransform& common, const std::string& intrinsic) {
  std::optional<LevelTransform> transform = parse_level_transform(dataset, common.scale.size());
  if (!transform) {
    // One that names its output came from 0.6, and was left as it was.
    const Json* const list = list_member(dataset, kTransformations);
    if (list != nullptr && list->back().contains("output")) return;
    fail(ErrorKind::unsupported, "a level has a transformation that is no scale or translation");
  }
  for (std::size_t axis = 0; axis < common.scale.size(); ++axis) {
    transform->scale[axis] *= common.scale[axis];
    transform->translation[axis] =
        transform->translation[axis] * common.scale[axis] + common.translation[axis];
  }
  Json list;
  if (is_as_set_aside(dataset, *transform) && dataset[kSetAsideKey].size() == 1) {
    list = dataset[kSetAsideKey];
  } else if (std::ranges::all_of(transform->scale, [](double scale) { return scale > 0; })) {
    list = transform_to_json(*transform);
    if (list.size() > 1) list = Json::array({{{"type", "sequence"}, {"transformations", list}}});
  } else {
    fail(ErrorKind::unsupported, "a level has a scale that is not positive");
  }
  list[0]["input"] = {{"path", stated_level_path(dataset)}};
  list[0]["output"] = {{"name", intrinsic}};
  dataset.erase(kSetAsideKey);
  dataset[kTransformations] = std::move(list);
}

void upgrade_draft_transformation(Json& transformation) {
  if (!transformation.is_object()) return;
  for (const std::string end : {"input", "output"}) {
    if (const std::string name = string_member(transformation, end); !name.empty()) {
      transformation[end] = {{"name", name}};
    }
    if (Json axes = take_member(transformation, (end + "_axes").c_str()); !axes.is_null()) {
      transformation[end + "Axes"] = std::move(axes);
    }
  }
  for (const char* key : {"transformation", "forward", "inverse"}) {
    if (transformation.contains(key)) upgrade_draft_transformation(transformation[key]);
  }
  if (transformation.contains("transformations")) {
    upgrade_draft_transformations(transformation["transformations"]);
  }
}

}  // namespace

void set_aside_coordinate_systems(Json& multiscale) {
  const Json* const system = intrinsic_system(multiscale);
  if (system == nullptr || parse_multiscale_axes(multiscale).empty()) return;
  Json axes = (*system)["axes"];
  Json aside = {{"intrinsic", string_member(*system, "name")}};
  for (const char* key : {"coordinateSystems", kTransformations}) {
    if (Json value = take_member(multiscale, key); !value.is_null()) aside[key] = std::move(value);
  }
  for (Json& dataset : multiscale["datasets"]) {
    if (list_member(dataset, kTransformations) == nullptr) continue;
    if (const auto transform = parse_level_transform(dataset, axes.size())) {
      Json original = std::exchange(dataset[kTransformations], transform_to_json(*transform));
      dataset[kSetAsideKey] = std::move(original);
    }
  }
  multiscale["axes"] = std::move(axes);
  multiscale[kSetAsideKey] = std::move(aside);
}

void restore_coordinate_systems(Json& multiscale) {
  if (intrinsic_system(multiscale) != nullptr) return;
  const std::size_t rank = parse_multiscale_axes(multiscale).size();
  if (rank == 0) fail(ErrorKind::unsupported, "its axes have no names");
  const std::optional<LevelTransform> common = parse_level_transform(multiscale, rank);
  if (!common) {
    fail(ErrorKind::unsupported,
         "its levels have transformations in common that are not one scale "
         "and translation");
  }
  multiscale.erase(kTransformations);
  const Json aside = take_member(multiscale, kSetAsideKey);
  std::string intrinsic = string_member(aside, "intrinsic");
  if (intrinsic.empty()) intrinsic = "physical";
  for (Json& dataset : multiscale["datasets"]) {
    if (dataset.is_object()) restore_level(dataset, *common, intrinsic);
  }

  const Json* const kept = list_member(aside, "coordinateSystems");
  Json systems = kept != nullptr ? *kept : Json::array();
  auto system = std::find_if(systems.begin(), systems.end(), [&](const Json& each) {
    return string_member(each, "name") == intrinsic;
  });
  if (system == systems.end()) system = systems.insert(systems.begin(), Json{{"name", intrinsic}});
  (*system)["axes"] = take_member(multiscale, "axes");
  multiscale["coordinateSystems"] = std::move(systems);
  if (const Json* transformations = find_member(aside, kTransformations)) {
    upgrade_draft_transformations(multiscale[kTransformations] = *transformations);
  }
}

bool moved_since_set_aside(const Json& multiscale) {
  const Json* const datasets = list_member(multiscale, "datasets");
  if (datasets == nullptr || datasets->empty()) return false;
  const Json& full = datasets->front();
  const auto transform = parse_level_transform(full, parse_multiscale_axes(multiscale).size());
  return transform && full.contains(kSetAsideKey) && !is_as_set_aside(full, *transform);
}

void upgrade_draft_transformations(Json& transformations) {
  if (!transformations.is_array()) return;
  for (Json& transformation : transformations) upgrade_draft_transformation(transformation);
}

}  // namespace headrace
