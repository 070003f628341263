#include "dataset/image/labelled_image.h"

#include <nlohmann/json.hpp>

#include "dataset/ome/ome_conversion.h"
#include "dataset/ome/ome_multiscales.h"
#include "node/open.h"
#include "node/parent_group.h"
#include "store/open_store.h"

namespace headrace {
namespace {

// Returns the first entry of the node's "multiscales", or null unless it is a Zarr group with one.
Json first_multiscale_of(const Node& node) {
  if (!node.group || node.group->format == Format::n5) return {};
  const Json attributes = parse_json(node.group->attributes);
  const Json* const entries = list_member(ome_attributes(attributes), "multiscales");
  const bool has_levels = entries != nullptr && !entries->empty() &&
                          list_member(entries->front(), "datasets") != nullptr;
  return has_levels ? entries->front() : Json();
}

void read_labelled_levels(const Node& node, LabelledImage& image, Call& call) {
  const auto refuse = [&] {
    fail(ErrorKind::damaged,
         "{}: its axes and scales do not describe its levels, so a label image cannot follow them",
         node.store->name());
  };
  const auto group = std::get<Group>(open_any(image.location, Array::Mode::read_write, call));
  Tree tree = {.store = node.store, .nodes = {{"", group}}};
  for (const std::string& path : level_paths(first_multiscale_of(node), "")) {
    tree.nodes.push_back({path, open_member(group, path, call)});
  }
  DatasetModel dataset = make_dataset_model(tree, image.format);
  convert_ome(dataset, call);
  if (dataset.groups.at("").role == GroupModel::Role::other) refuse();
  const Json attributes = parse_json(dataset.groups.at("").attributes);
  const Json& entry = ome_attributes(attributes)["multiscales"][0];
  image.multiscale = attributes_text(entry);
  image.axes = parse_multiscale_axes(entry);
  for (const Json& level : entry["datasets"]) {
    const auto array = dataset.arrays.find(member_path("", stated_level_path(level)));
    const auto transform = parse_level_transform(level, image.axes.size());
    if (array == dataset.arrays.end() || array->second.shape.size() != image.axes.size() ||
        !transform) {
      refuse();
    }
    image.levels.push_back({array->second.shape, transform.value_or(LevelTransform())});
  }
  if (image.levels.empty()) refuse();
}

}  // namespace

std::optional<LabelledImage> find_labelled_image(const Location& location, bool nested,
                                                 Call& call) {
  const std::vector<Ancestor> ancestors = ancestors_of(with_absolute_url(location));
  const auto found = std::ranges::find_if(ancestors, [](const Ancestor& ancestor) {
    return (ancestor.path + '/').starts_with("labels/");
  });
  if (found == ancestors.end() || (!nested && found - ancestors.begin() > 1)) return std::nullopt;
  Location above = with_absolute_url(location);
  Node node;
  try {
    for (auto ancestor = ancestors.begin(); ancestor <= found; ++ancestor) {
      if (node.metadata || !first_multiscale_of(node).is_null()) return std::nullopt;
      above = parent_of(above).value().location;
      node = read_node(ancestor->store, std::nullopt, call);
    }
  } catch (const Error& error) {
    // Any folder may be named "labels", and those above it may belong to someone else.
    if (error.kind() == ErrorKind::interrupted || error.kind() == ErrorKind::io) throw;
    return std::nullopt;
  }
  if (!node.group || first_multiscale_of(node).is_null()) return std::nullopt;
  LabelledImage image = {.location = above,
                         .label = member_path("", found->path.substr(std::size("labels") - 1)),
                         .format = node.group->format,
                         .version = stated_ome_version(parse_json(node.group->attributes))};
  read_labelled_levels(node, image, call);
  return image;
}

}  // namespace headrace
