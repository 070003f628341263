#include "node/consolidation.h"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <tuple>

#include "engine/source/object_listing.h"
#include "format/document.h"
#include "format/zarr/consolidated_metadata.h"
#include "format/zarr/zarr2.h"
#include "format/zarr/zarr3.h"
#include "format/zarr/zarr_json.h"
#include "node/listing/tree_listing.h"
#include "node/open.h"
#include "node/parent_group.h"
#include "store/open_store.h"
#include "store/prefix_store.h"

namespace headrace {
namespace {

// Reads a JSON document. Returns nothing if it is absent, forbidden or invalid.
std::optional<Json> stored_json(Store& store, const std::string& key, Call& call) {
  try {
    if (const Document document = read_document(store, key, call)) return parse_json(document.text);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::interrupted || error.kind() == ErrorKind::io) throw;
    if (error.kind() == ErrorKind::memory || error.kind() == ErrorKind::unsupported)
      call.warn(fmt::format("consolidated metadata may now be stale: {}", error.what()));
  }
  return std::nullopt;
}

bool is_zarr3_group(const Json& document) {
  const Json* type = find_member(document, "node_type");
  return type != nullptr && *type == "group";
}

// Appends the entries for the node at `path` in the store.
void add_entries(Store& store, const std::string& path, Format format, Json::object_t& entries,
                 Call& call) {
  if (format == Format::zarr2) {
    for (const char* name : {kZarr2Group, kZarr2Array, kZarr2Attributes}) {
      const std::string key = join_path(path, name);
      if (auto document = stored_json(store, key, call))
        entries.emplace_back(key, std::move(*document));
    }
    return;
  }
  auto document = stored_json(store, join_path(path, kZarr3Node), call);
  if (!document) return;
  if (is_zarr3_group(*document)) {
    (*document)[kZarr3Consolidated] = {
        {"kind", "inline"}, {"must_understand", false}, {"metadata", Json::object()}};
  }
  entries.emplace_back(path, std::move(*document));
}

// zarr-python needs the members of a group to be next to each other.
void sort_by_level(Json& entries) {
  auto& members = entries.get_ref<Json::object_t&>();
  std::vector<std::tuple<std::ptrdiff_t, std::string, Json*>> order;
  for (auto& [key, value] : members) order.emplace_back(std::ranges::count(key, '/'), key, &value);
  std::ranges::sort(order);
  Json::object_t sorted;
  sorted.reserve(order.size());
  for (auto& [level, key, value] : order) sorted.emplace_back(std::move(key), std::move(*value));
  members = std::move(sorted);
}

// Replaces the entries of the group in `folder` for the nodes at `paths`, which are relative to the
// group, with what is stored there. Any other entry below the path `replaced` is removed.
void rewrite_entries(const std::shared_ptr<Store>& store, const std::string& folder, Format format,
                     const std::vector<std::string>& paths,
                     const std::optional<std::string>& replaced, const DraftOptions& options,
                     Call& call) {
  const std::shared_ptr<Store> group = folder.empty() ? store : store_below(store, folder);
  const bool zarr2 = format == Format::zarr2;
  const std::set<std::string_view> changed(paths.begin(), paths.end());
  // The nodes' documents are read inside the retried change, so that the last of several writers
  // stores the latest ones.
  const auto change = [&](Json& document) {
    if (!zarr2 && find_member(document, kZarr3Consolidated) == nullptr) return;
    Json& holder = zarr2 ? document : document[kZarr3Consolidated];
    const Json* old = find_member(holder, "metadata");
    if (old == nullptr || !old->is_object()) return;
    Json::object_t updated;
    for (const std::string& path : paths) add_entries(*group, path, format, updated, call);
    std::vector<std::string> removed;
    for (const auto& [key, value] : old->items()) {
      if ((replaced && key.starts_with(*replaced + '/')) ||
          changed.contains(zarr2 ? path_above(key) : std::string_view(key))) {
        removed.push_back(key);
      }
    }
    change_members(holder["metadata"], Json(std::move(updated)), removed);
    if (!zarr2) sort_by_level(holder["metadata"]);
  };
  const auto rewrite = [&](const Document& old) {
    Json document = parse_json(old.text);
    change(document);
    return document_text(document, NonFinite::bare);
  };
  try {
    update_document(*store, join_path(folder, zarr2 ? kZarr2Consolidated : kZarr3Node), rewrite,
                    options, call);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::interrupted) throw;
    call.warn(
        fmt::format("{}: its consolidated metadata is now stale: {}", group->name(), error.what()));
  }
}

enum class FolderKind { no_group, group, consolidated };

FolderKind folder_kind(Store& store, Format format, Call& call) {
  if (format == Format::zarr2) {
    if (!stored_json(store, kZarr2Group, call)) return FolderKind::no_group;
    return stored_json(store, kZarr2Consolidated, call) ? FolderKind::consolidated
                                                        : FolderKind::group;
  }
  const auto document = stored_json(store, kZarr3Node, call);
  if (!document || !is_zarr3_group(*document)) return FolderKind::no_group;
  return find_member(*document, kZarr3Consolidated) != nullptr ? FolderKind::consolidated
                                                               : FolderKind::group;
}

// Returns the paths of all members below the node, or nothing while the node is unfinished.
std::optional<std::vector<std::string>> paths_below(const Location& location, Call& call) {
  std::vector<std::string> paths;
  try {
    const ArrayOrGroup node = open_any(location, Array::Mode::read_write, call);
    const Group* group = std::get_if<Group>(&node);
    if (group == nullptr) return paths;
    for (ListedMember& member : list_tree(*group, {}, call).nodes) {
      if (!member.path.empty()) paths.push_back(std::move(member.path));
    }
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::unfinished) throw;
    return std::nullopt;
  }
  return paths;
}

}  // namespace

void refresh_consolidated(const Location& location, Format format, bool sync, Call& call,
                          Refresh refresh) {
  if (format != Format::zarr2 && format != Format::zarr3) return;
  const bool deep = refresh == Refresh::with_members;
  if (refresh == Refresh::group && format == Format::zarr2) {
    const std::shared_ptr<Store> own = open_store(location);
    if (folder_kind(*own, format, call) == FolderKind::consolidated)
      rewrite_entries(own, "", format, {""}, std::nullopt, {.durable = sync}, call);
  }
  std::optional<std::vector<std::string>> below;
  for (const auto& [store, path] : ancestors_of(location)) {
    const FolderKind kind = folder_kind(*store, format, call);
    if (kind == FolderKind::no_group) return;
    if (kind == FolderKind::group) continue;
    std::vector<std::string> paths = {path};
    if (deep) {
      // The groups on the way may be new too.
      for (std::size_t end = path.find('/'); end != std::string::npos;
           end = path.find('/', end + 1)) {
        paths.push_back(path.substr(0, end));
      }
      if (!below) below = paths_below(location, call);
      if (!below) return;
      for (const std::string& member : *below) paths.push_back(join_path(path, member));
    }
    rewrite_entries(store, "", format, paths, deep ? std::optional(path) : std::nullopt,
                    {.durable = sync}, call);
  }
}

void refresh_consolidated(const Location& location, const std::vector<std::string>& paths,
                          Format format, const DraftOptions& options, Call& call) {
  if (paths.empty()) return;
  // For each group from the location down: the paths of the changed nodes that it covers.
  std::map<std::string, std::vector<std::string>> covered;
  for (const std::string& path : paths) {
    if (format == Format::zarr2) covered[path].emplace_back();
    for (std::string_view group = path; !group.empty();) {
      group = path_above(group);
      covered[std::string(group)].push_back(path.substr(group.empty() ? 0 : group.size() + 1));
    }
  }
  const std::vector<std::pair<std::string, std::vector<std::string>>> groups(covered.begin(),
                                                                             covered.end());
  const std::shared_ptr<Store> root = open_store(location);
  for_each_request(groups.size(), *root, call, [&](std::size_t at) {
    const auto& [group, members] = groups[at];
    const std::shared_ptr<Store> store = group.empty() ? root : store_below(root, group);
    if (folder_kind(*store, format, call) == FolderKind::consolidated)
      rewrite_entries(root, group, format, members, std::nullopt, options, call);
  });
  for (const auto& [store, place] : ancestors_of(location)) {
    const FolderKind kind = folder_kind(*store, format, call);
    if (kind == FolderKind::no_group) return;
    if (kind == FolderKind::group) continue;
    std::vector<std::string> members = paths;
    for (std::string& member : members) member = join_path(place, member);
    rewrite_entries(store, "", format, members, std::nullopt, {.durable = options.durable}, call);
  }
}

}  // namespace headrace
