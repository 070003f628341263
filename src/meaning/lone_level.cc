#include "meaning/lone_level.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "format/node.h"
#include "format/open_node.h"
#include "meaning/ome_image.h"
#include "node/array_state.h"
#include "store/open_store.h"

namespace headrace {
namespace {

// A level's path is like "0" or "scale0/image".
constexpr int kDeepestLevel = 2;

// The attributes that may be OME-Zarr's, of a group above what is in `below`.
Json ome_above(const Location& parent, const Store& below, Call& call) {
  try {
    const Node node = below.read_only() ? open_node(parent, call)
                                        : read_node(open_store(parent), std::nullopt, call);
    const Json attributes = node.group ? parse_json(node.group->attributes) : Json();
    const Json* const nested = find_member(attributes, "ome");
    return nested != nullptr ? *nested : attributes;
  } catch (const Error& error) {
    // What is above may be anyone's, and forbidden or damaged.
    if (error.kind() == ErrorKind::interrupted || error.kind() == ErrorKind::io) throw;
    return {};
  }
}

ImageAxes axes_of_level(const Json& entry, const Json& dataset, std::size_t rank) {
  ImageAxes axes = stated_axes(entry);
  // The first versions state none, and have five.
  if (find_member(entry, "axes") == nullptr && rank == 5) axes = image_axes({}, rank);
  if (axes.size() != rank) return {};
  const auto own = stated_placement(dataset, rank);
  const auto common = stated_placement(entry, rank);
  for (std::size_t at = 0; at < rank; ++at) {
    ImageAxis& axis = axes[at];
    if (axis.type.empty()) axis.type = axis_type_of(axis.name);
    if (axis.type.empty()) axis.type = "other";
    if (!own || !common || own->scale[at] * common->scale[at] == 0) continue;
    axis.size = own->scale[at] * common->scale[at];
    axis.origin = own->translation[at] * common->scale[at] + common->translation[at];
  }
  return axes;
}

// Nothing if the image has no level at `path`.
std::optional<ImageAxes> axes_in_image(const Json& ome, const std::string& path, std::size_t rank) {
  const Json* const entries = find_member(ome, "multiscales");
  if (entries == nullptr) return std::nullopt;
  for (const Json& entry : *entries) {
    const Json* const datasets = find_member(entry, "datasets");
    if (datasets == nullptr) continue;
    for (const Json& dataset : *datasets) {
      const Json* const own = find_member(dataset, "path");
      if (own != nullptr && own->is_string() && member_path("", own->get<std::string>()) == path) {
        return axes_of_level(entry, dataset, rank);
      }
    }
  }
  return std::nullopt;
}

}  // namespace

LoneLevel lone_level(const Array& array, Call& call) {
  const Metadata& metadata = array.state().metadata;
  if (metadata.format != Format::zarr2 && metadata.format != Format::zarr3) return {};
  const Store& store = *array.state().store;
  std::optional<Parent> above = parent_of(array.location());
  std::string path;
  for (int depth = 0; above && depth < kDeepestLevel; ++depth, above = parent_of(above->location)) {
    path = member_path(above->name, path);
    const Json ome = ome_above(above->location, store, call);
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
  const Json ome = ome_above(labels->location, store, call);
  const Json* const names = find_member(ome, "labels");
  return names != nullptr && std::count(names->begin(), names->end(), Json(labels->name)) > 0;
}

Metadata with_image_axes(const Array& array, const Layout& layout, Call& call) {
  Metadata metadata = array.state().metadata;
  if (metadata.dims.empty() && !(layout.chunks.axes.empty() && layout.shards.axes.empty())) {
    metadata.dims = names_of_image_axes(lone_level(array, call).axes);
  }
  return metadata;
}

}  // namespace headrace
