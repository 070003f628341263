#include "node/open.h"

#include <algorithm>

#include "base/os/os.h"
#include "base/strings.h"
#include "format/open_file.h"
#include "format/tiff/tiff.h"
#include "format/zarr/consolidated_metadata.h"
#include "node/group_view.h"
#include "node/listing/tree_listing.h"
#include "node/parent_group.h"
#include "store/open_store.h"
#include "store/prefix_store.h"
#include "view/assemble.h"

namespace headrace {
namespace {

// A user may name any huge folder by mistake, so the search ends after this many folders unless
// something suggests that it is a group.
constexpr std::size_t kMaxFoldersToSearch = 256;

ArrayOrGroup handle_of(Location location, Array::Mode mode, Node node,
                       bool uses_consolidated_metadata) {
  if (node.metadata) {
    if (mode == Array::Mode::read_write) require_writable_format(*node.store, *node.metadata);
    return Array(std::make_shared<Array::State>(
        Array::State{std::move(location), mode, std::move(node.store), std::move(*node.metadata)}));
  }
  if (mode == Array::Mode::read_write && node.store->read_only()) {
    fail(ErrorKind::permission, "{}: can only be read. Copy it to Zarr to change it.",
         node.store->name());
  }
  GroupMetadata& group = node.group.value();
  if (!uses_consolidated_metadata) group.consolidated_metadata = nullptr;
  return Group(
      std::make_shared<Group::State>(Group::State{std::move(location), mode, std::move(node.store),
                                                  std::move(group), uses_consolidated_metadata}));
}

// Whether the store's root is known to be a folder.
bool is_a_folder(Store& store, Call& call) {
  if (const auto path = store.folder()) {
    const auto found = os::status(*path);
    return found && found->type == os::FileType::folder;
  }
  bool any = false;
  const auto note = [&](const Entry& /*entry*/) {
    any = true;
    return false;
  };
  return store.list({.recursive = false}, note, call) && any;
}

TreeListing search_below(const Location& location, const Node& folder, std::size_t max_folders,
                         Call& call) {
  const auto group = std::get<Group>(
      handle_of(location, Array::Mode::read, folder, /*uses_consolidated_metadata=*/true));
  return list_tree(group, {.depth = 1, .max_folders = max_folders}, call);
}

// Decides whether a folder without metadata is an implicit group, and returns its metadata if so.
// `node` already has a group if the folder is in an archive.
std::optional<GroupMetadata> implicit_group(const Location& location, Node node, Call& call) {
  const bool archived = node.group.has_value();
  if (!archived && !is_a_folder(*node.store, call)) return std::nullopt;
  const std::string name = node.store->name();
  std::optional<Format> above;
  if (!archived) {
    const ParentGroup parent_group(location, call);
    parent_group.refuse_unfinished(call);
    if (parent_group.within_array()) return std::nullopt;
    above = parent_group.group_format();
    if (!above && is_under_n5_name(name)) above = Format::n5;
    node.group = {.format = above.value_or(Format::zarr3), .stated = false};
    if (above == Format::n5) return node.group;
  }
  const bool likely_group =
      archived || above || (lowercase(name) + '/').find(".zarr/") != std::string::npos;
  const TreeListing listing =
      search_below(location, node, likely_group ? SIZE_MAX : kMaxFoldersToSearch, call);
  if (listing.nodes.size() == 1) {
    return archived && !is_a_folder(*node.store, call) ? node.group : std::nullopt;
  }
  if (!likely_group && listing.format != Format::n5) return std::nullopt;
  GroupMetadata group = std::get<Group>(listing.nodes.front().node.value()).state().metadata;
  const bool by_members = listing.format == Format::zarr2 || listing.format == Format::zarr3 ||
                          listing.format == Format::n5;
  if (!above && by_members && group.attributes == "{}") group.format = *listing.format;
  if (group.format == Format::n5) group.archives = 0;
  return group;
}

[[noreturn]] void fail_no_member(const Group::State& group, const std::string& path) {
  fail(ErrorKind::not_found, "{}: has no array or group '{:.200}'", group.store->name(), path);
}

// Opens the member one path component at a time, so that a folder of chunks is not taken for a
// group.
ArrayOrGroup descend_to_member(const Group& top, const std::string& path, Call& call) {
  ArrayOrGroup at = top;
  for (const std::string_view part : split(path, '/')) {
    if (!std::holds_alternative<Group>(at)) fail_no_member(top.state(), path);
    const Group::State& group = std::get<Group>(at).state();
    const std::string name(part);
    Node node = read_member(group, name, trusts_consolidated_metadata(group), call);
    if (node.group && !node.group->stated) refuse_unfinished(*node.store, call);
    at = member_handle(group, name, std::move(node));
  }
  const Group* const folder = std::get_if<Group>(&at);
  if (folder == nullptr || folder->state().metadata.stated) return at;
  if (folder->state().metadata.format == Format::n5 && is_a_folder(*folder->state().store, call))
    return at;
  const TreeListing listing = list_tree(*folder, {.depth = 1}, call);
  if (listing.nodes.size() == 1) fail_no_member(top.state(), path);
  return listing.nodes.front().node.value();
}

}  // namespace

ArrayOrGroup open_any(const Location& location, Array::Mode mode, Call& call) {
  Node node = assemble(open_node(location, call), with_absolute_url(location), call);
  if (!node.metadata && !(node.group && node.group->stated)) {
    refuse_unfinished(*node.store, call);
    auto group = implicit_group(with_absolute_url(location), node, call);
    if (!group && node.group) {
      fail(ErrorKind::not_found, "{}: holds no array or group", node.store->name());
    }
    if (!group) fail_not_found(*node.store, "array or group", call);
    node.group = std::move(group);
  } else if (node.group && node.group->format == Format::zarr2 && node.store->remote()) {
    node.group->consolidated_metadata = ConsolidatedMetadata::read_zarr2(*node.store, call);
  }
  return handle_of(with_absolute_url(location), mode, std::move(node),
                   /*uses_consolidated_metadata=*/true);
}

Array open_array(const Location& location, Call& call, Array::Mode mode) {
  return std::get<Array>(handle_of(with_absolute_url(location), mode, require_array(location, call),
                                   /*uses_consolidated_metadata=*/true));
}

ArrayOrGroup open_member(const Group& group, const std::string& given, Call& call) {
  const Group::State& state = group.state();
  const auto normalized = normalize_member_path(given);
  if (!normalized) fail_no_member(state, given);
  const std::string& path = *normalized;
  if (path.empty()) return group;
  if (state.view) {
    if (auto member = find_view_member(group, path)) return std::move(*member);
    fail_no_member(state, path);
  }
  if (state.metadata.archives == 0) {
    Node node = read_member(state, path, trusts_consolidated_metadata(state), call);
    if (node.metadata || node.group.value().stated)
      return member_handle(state, path, std::move(node));
  }
  return descend_to_member(group, path, call);
}

bool trusts_consolidated_metadata(const Group::State& group) {
  return group.metadata.consolidated_metadata && group.mode == Array::Mode::read;
}

Node read_member(const Group::State& group, const std::string& path,
                 bool from_consolidated_metadata, Call& call) {
  const GroupMetadata& above = group.metadata;
  if (const FileGroup* within = above.in_file.get())
    return open_in_file(within->file, within->kind, join_path(within->path, path), call);
  const std::shared_ptr<Store> store = store_below(group.store, path);
  const std::string place = join_path(above.place, path);
  Node node;
  if (from_consolidated_metadata && above.consolidated_metadata)
    node = consolidated_node(store, *above.consolidated_metadata, place, call);
  if (!node.exists() && above.archives > 0)
    node = open_archived_file(group.store, above, path, call);
  if (!node.exists()) node = read_node(store, above.format, call);
  if (!node.exists() && above.archives > 0) node = read_tiff_folder(store, call);
  if (node.tiff_folder || node.rectilinear)
    node = assemble(std::move(node), location_below(group.location, path), call);
  if (!node.exists()) return implicit_member(group, path);
  if (node.group && above.consolidated_metadata) {
    node.group->consolidated_metadata = above.consolidated_metadata;
    node.group->place = place;
  }
  return node;
}

Node implicit_member(const Group::State& group, const std::string& path) {
  const GroupMetadata& above = group.metadata;
  return {.store = store_below(group.store, path),
          .group = GroupMetadata{
              .format = above.format,
              .stated = false,
              .consolidated_metadata = above.consolidated_metadata,
              .place = above.consolidated_metadata ? join_path(above.place, path) : "",
              .archives = above.archives}};
}

ArrayOrGroup member_handle(const Group::State& group, const std::string& path, Node node) {
  return handle_of(location_below(group.location, path), group.mode, std::move(node),
                   group.uses_consolidated_metadata);
}

bool has_nodes_below(const Location& location, Call& call) {
  const Node folder = {.store = open_store(location), .group = GroupMetadata{.stated = false}};
  return is_a_folder(*folder.store, call) &&
         search_below(with_absolute_url(location), folder, kMaxFoldersToSearch, call)
             .format.has_value();
}

}  // namespace headrace
