#include "tools/resave/conversion.h"

#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "dataset/ome/ome_multiscales.h"
#include "format/zarr/zarr_json.h"
#include "node/open.h"
#include "tools/resave/details_file.h"
#include "tools/resave/level_layout.h"
#include "tools/resave/provenance.h"

namespace headrace {
namespace {

// Whether these keys of OME-Zarr make a group an image, a plate, a scene or a bioformats2raw
// series.
bool is_fileset(const Json& ome) {
  const Json* const scene = find_member(ome, "scene");
  return (scene != nullptr && list_member(*scene, kTransformations) != nullptr) ||
         find_member(ome, "multiscales") != nullptr || find_member(ome, "plate") != nullptr ||
         find_member(ome, "bioformats2raw.layout") != nullptr;
}

Group open_fileset(const Location& source, Call& call) {
  const ArrayOrGroup node = open_any(source, Array::Mode::read, call);
  const auto* const group = std::get_if<Group>(&node);
  if (group == nullptr) {
    fail(ErrorKind::unsupported,
         "{}: is one array. Name the OME-Zarr image that it is part of, or use 'headrace copy'.",
         std::get<Array>(node).state().store->name());
  }
  const Json attributes = parse_json(group->attributes());
  if (!is_fileset(attributes) && !is_fileset(ome_attributes(attributes))) {
    fail(ErrorKind::unsupported,
         "{}: is not an OME-Zarr image, plate or bioformats2raw series. Use 'headrace copy' for "
         "other groups.",
         group->state().store->name());
  }
  return *group;
}

// Moves the other attributes under "ome", except those whose key is taken there. The challenge tool
// puts all of a group's attributes under "ome", so that is where its users look for them.
void move_under_ome(Json& attributes) {
  Json ome = attributes["ome"];
  std::vector<std::string> staying = {"ome"};
  std::vector<std::string> moving;
  for (const auto& [key, value] : attributes.items()) {
    (key == "ome" || ome.contains(key) ? staying : moving).push_back(key);
  }
  Json moved = attributes;
  change_members(moved, Json::object(), staying);
  change_members(ome, moved, {});
  change_members(attributes, Json::object({{"ome", std::move(ome)}}), moving);
}

}  // namespace

Conversion describe_conversion(const Location& source, const std::string& destination,
                               const ResaveOptions& options, Call& call) {
  std::optional<DetailsFile> details;
  if (options.details) details.emplace(*options.details, source, call);
  const Group root = open_fileset(source, call);
  Tree tree = read_tree(root, call);
  // Consolidated metadata would lack the statistics that each level gains at the end of the run.
  tree.consolidated = false;

  Conversion conversion;
  bool has_level = false;
  copying::CopySpecHooks hooks;
  hooks.group_attributes = [&](const std::string& path, Json& attributes) {
    const Json* const found = find_member(attributes, "ome");
    if (found == nullptr || find_member(*found, "version") == nullptr) return;
    if (root.format() != "zarr3") move_under_ome(attributes);
    Json& ome = attributes["ome"];
    if (ome.contains("omero") && ome["omero"].is_object()) ome["omero"].erase("version");
    if (is_fileset(ome)) ome["_creator"] = creator_record(options.notes);
    if (const Json* list = find_member(ome, "multiscales"); list != nullptr && list->is_array()) {
      for (const Json& multiscale : *list) {
        if (find_member(multiscale, "datasets") == nullptr) continue;
        for (std::string& level : level_paths(multiscale, path)) {
          conversion.levels.insert(std::move(level));
        }
      }
    }
  };
  hooks.layout = [&](const std::string& path, const Metadata& array, const Layout& fitted) {
    Layout layout;
    if (conversion.levels.contains(path)) {
      has_level = true;
      const Blocks* const listed = details ? details->find(path) : nullptr;
      layout = listed != nullptr ? layout_from_details(array, *listed)
                                 : level_layout(array, options, fitted);
    }
    if (!options.codec.empty()) layout.codec = options.codec;
    // The challenge tool has a checksum only in the shards' indexes.
    layout.checksum = false;
    return layout;
  };
  const Layout layout = {.format = "zarr3", .chunks = options.chunks, .shards = options.shards};
  conversion.spec = copying::build_copy_spec(tree, destination, {.layout = layout}, hooks, call);
  if (!has_level) {
    fail(ErrorKind::not_found,
         "{}: holds no image that can be converted. 'headrace info' shows what it holds.",
         tree.store->name());
  }
  if (details) details->check_use(call);
  return conversion;
}

}  // namespace headrace
