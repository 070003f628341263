#include "meaning/ome_parent.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "format/node.h"
#include "format/open_node.h"
#include "meaning/ome_multiscales.h"
#include "node/array_state.h"
#include "store/open_store.h"

namespace headrace {
namespace {

// How many groups above an array are searched. A level's path is like "0" or "scale0/image".
constexpr int kMaxLevelDepth = 2;

// Returns the "ome" attribute of the group at `parent`, or all its attributes if it has none.
// Returns null if there is no readable group. `below` is a store somewhere below that group.
Json read_parent_ome(const Location& parent, const Store& below, Call& call) {
  try {
    const Node node = below.read_only() ? open_node(parent, call)
                                        : read_node(open_store(parent), std::nullopt, call);
    const Json attributes = node.group ? parse_json(node.group->attributes) : Json();
    const Json* const nested = find_member(attributes, "ome");
    return nested != nullptr ? *nested : attributes;
  } catch (const Error& error) {
    // The user did not name the parent, so it is not an error if that is forbidden or damaged.
    if (error.kind() == ErrorKind::interrupted || error.kind() == ErrorKind::io) throw;
    return {};
  }
}

AxisList axes_of_level(const Json& entry, const Json& dataset, std::size_t rank) {
  AxisList axes = parse_multiscale_axes(entry);
  // Versions before 0.3 state no axes, and always have five.
  if (find_member(entry, "axes") == nullptr && rank == 5) axes = infer_image_axes({}, rank);
  if (axes.size() != rank) return {};
  const auto per_level = parse_level_transform(dataset, rank);
  const auto common = parse_level_transform(entry, rank);
  for (std::size_t at = 0; at < rank; ++at) {
    Axis& axis = axes[at];
    if (axis.type.empty()) axis.type = axis_type_of(axis.name);
    if (axis.type.empty()) axis.type = "other";
    if (!per_level || !common || per_level->scale[at] * common->scale[at] == 0) continue;
    axis.step = per_level->scale[at] * common->scale[at];
    axis.origin = per_level->translation[at] * common->scale[at] + common->translation[at];
  }
  return axes;
}

// Returns the axes of the image's level at `path`, or nothing if it has no such level.
std::optional<AxisList> axes_in_image(const Json& ome, const std::string& path, std::size_t rank) {
  const Json* const entries = find_member(ome, "multiscales");
  if (entries == nullptr) return std::nullopt;
  for (const Json& entry : *entries) {
    const Json* const datasets = find_member(entry, "datasets");
    if (datasets == nullptr) continue;
    for (const Json& dataset : *datasets) {
      const Json* const stated = find_member(dataset, "path");
      if (stated != nullptr && stated->is_string() &&
          member_path("", stated->get<std::string>()) == path) {
        return axes_of_level(entry, dataset, rank);
      }
    }
  }
  return std::nullopt;
}

}  // namespace

ParentImage find_parent_image(const Array& array, Call& call) {
  const Metadata& metadata = array.state().metadata;
  if (metadata.format != Format::zarr2 && metadata.format != Format::zarr3) return {};
  const Store& store = *array.state().store;
  std::optional<Parent> above = parent_of(array.location());
  std::string path;
  for (int depth = 0; above && depth < kMaxLevelDepth;
       ++depth, above = parent_of(above->location)) {
    path = member_path(above->name, path);
    const Json ome = read_parent_ome(above->location, store, call);
    if (auto axes = axes_in_image(ome, path, metadata.grid.rank())) {
      return {std::move(*axes), find_member(ome, "image-label") != nullptr ||
                                    is_listed_as_labels(above->location, store, call)};
    }
  }
  return {};
}

bool is_listed_as_labels(const Location& location, const Store& store, Call& call) {
  const std::optional<Parent> labels = parent_of(location);
  const std::optional<Parent> image = labels ? parent_of(labels->location) : std::nullopt;
  if (!image || image->name != "labels") return false;
  const Json ome = read_parent_ome(labels->location, store, call);
  const Json* const names = find_member(ome, "labels");
  return names != nullptr && std::count(names->begin(), names->end(), Json(labels->name)) > 0;
}

Metadata with_parent_image_dims(const Array& array, const Layout& layout, Call& call) {
  Metadata metadata = array.state().metadata;
  if (metadata.dims.empty() && !(layout.chunks.axes.empty() && layout.shards.axes.empty())) {
    metadata.dims = names_of_image_axes(find_parent_image(array, call).axes);
  }
  return metadata;
}

}  // namespace headrace
