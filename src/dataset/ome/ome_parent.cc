#include "dataset/ome/ome_parent.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "dataset/ome/ome_meaning.h"
#include "dataset/ome/ome_multiscales.h"
#include "format/node.h"
#include "format/open_node.h"
#include "node/array_state.h"
#include "store/open_store.h"

namespace headrace {
namespace {

// How many groups above an array are searched. A level's path is like "0" or "scale0/image".
constexpr int kMaxLevelDepth = 2;

// Returns the attributes of the group at `parent`, or null if there is no readable group. `below`
// is a store somewhere below that group.
Json read_parent_attributes(const Location& parent, const Store& below, Call& call) {
  try {
    const Node node = below.read_only() ? open_node(parent, call)
                                        : read_node(open_store(parent), std::nullopt, call);
    return node.group ? parse_json(node.group->attributes) : Json();
  } catch (const Error& error) {
    // The user did not name the parent, so it is not an error if that is forbidden or damaged.
    if (error.kind() == ErrorKind::interrupted || error.kind() == ErrorKind::io) throw;
    return {};
  }
}

}  // namespace

std::optional<EnclosingImage> find_enclosing_image(const Array& array, Call& call) {
  const Metadata& metadata = array.state().metadata;
  if (metadata.view || (metadata.format != Format::zarr2 && metadata.format != Format::zarr3))
    return std::nullopt;
  std::optional<Parent> above = parent_of(array.location());
  std::string path;
  for (int depth = 0; above && depth < kMaxLevelDepth;
       ++depth, above = parent_of(above->location)) {
    path = member_path(above->name, path);
    const Json attributes = read_parent_attributes(above->location, *array.state().store, call);
    if (auto level = read_ome_level(attributes, path, array.shape())) {
      return EnclosingImage{above->location, attributes_text(attributes), std::move(*level)};
    }
  }
  return std::nullopt;
}

std::optional<Meaning> read_level_meaning(const Array& array, Call& call) {
  std::optional<EnclosingImage> image = find_enclosing_image(array, call);
  if (!image) return std::nullopt;
  Meaning& level = image->level;
  level.categories =
      level.categories || is_listed_as_labels(image->location, *array.state().store, call);
  return std::move(level);
}

bool is_listed_as_labels(const Location& location, const Store& store, Call& call) {
  const std::optional<Parent> labels = parent_of(location);
  const std::optional<Parent> image = labels ? parent_of(labels->location) : std::nullopt;
  if (!image || image->name != "labels") return false;
  const Json attributes = read_parent_attributes(labels->location, store, call);
  const Json* const names = find_member(ome_attributes(attributes), "labels");
  return names != nullptr && std::count(names->begin(), names->end(), Json(labels->name)) > 0;
}

}  // namespace headrace
