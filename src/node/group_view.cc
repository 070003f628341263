#include "node/group_view.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "base/fingerprint.h"
#include "base/strings.h"
#include "view/view_store.h"

namespace headrace {
namespace {

Array read_only(const Array& array) {
  if (array.mode() == Array::Mode::read) return array;
  return array_handle(array.location(), array.state().store, array.state().metadata);
}

Group view_with_members(const Group& source, const std::string& name, ViewMembers own) {
  const auto members = std::make_shared<const ViewMembers>(std::move(own));
  ViewStore::Description store = {.name = name, .files = source.state().store};
  for (const ListedMember& member : members->members) {
    if (!member.node) continue;
    store.fingerprint =
        fingerprint(member.path + store_of(*member.node).identity(), store.fingerprint);
    store.remote |= store_of(*member.node).remote();
  }
  store.for_each_source = [members, source](ViewStore::LocationVisitor visit) {
    if (!members->files.empty()) for_each_source(source, visit);
    for (const ListedMember& member : members->members) {
      if (member.node) for_each_source(*member.node, visit);
    }
  };
  const GroupMetadata& metadata = source.state().metadata;
  return Group(std::make_shared<Group::State>(
      Group::State{.location = source.location(),
                   .mode = Group::Mode::read,
                   .store = std::make_shared<ViewStore>(std::move(store)),
                   .metadata = {metadata.format, metadata.attributes, metadata.attribute_types},
                   .view = members}));
}

void append_members(const Group& group, const std::string& path, int depth, TreeListing& listing) {
  if (depth == 0) return;
  for (const ListedMember& member : group.state().view->members) {
    const std::string below = join_path(path, member.path);
    listing.nodes.emplace_back(member).path = below;
    if (const auto* inner = member.node ? std::get_if<Group>(&*member.node) : nullptr)
      append_members(*inner, below, depth - 1, listing);
  }
}

}  // namespace

Group group_view(TreeListing listing, const std::string& name) {
  // By the path of their group. Going backwards, each group comes after its members.
  std::map<std::string, ViewMembers> contents;
  for (ListedMember& member : std::views::reverse(listing.nodes)) {
    const std::string path = member.path;
    if (const auto* group = member.node ? std::get_if<Group>(&*member.node) : nullptr) {
      ViewMembers own = std::move(contents[path]);
      std::ranges::reverse(own.members);
      own.consolidated = listing.consolidated;
      const std::string prefix = path.empty() ? "" : path + '/';
      for (const SideFile& file : listing.files) {
        if (file.key.starts_with(prefix)) own.files.emplace_back(file).key.erase(0, prefix.size());
      }
      member.node = view_with_members(*group, join_path(name, path), std::move(own));
    } else if (member.node) {
      member.node = read_only(std::get<Array>(*member.node));
    }
    if (path.empty()) break;
    member.path.erase(0, path.rfind('/') + 1);
    contents[std::string(path_above(path))].members.push_back(std::move(member));
  }
  return std::get<Group>(listing.nodes.front().node.value());
}

TreeListing list_view(const Group& group, int depth) {
  const ViewMembers& own = *group.state().view;
  TreeListing listing = {
      .nodes = {{"", group}}, .files = own.files, .consolidated = own.consolidated};
  append_members(group, "", depth, listing);
  return listing;
}

std::optional<ArrayOrGroup> find_view_member(const Group& group, std::string_view path) {
  ArrayOrGroup at = group;
  for (const std::string_view name : split(path, '/')) {
    if (!std::holds_alternative<Group>(at)) return std::nullopt;
    const std::shared_ptr<const ViewMembers> own = std::get<Group>(at).state().view;
    const auto found = std::ranges::find(own->members, name, &ListedMember::path);
    if (found == own->members.end()) return std::nullopt;
    if (found->fault) throw Error(*found->fault);
    at = found->node.value();
  }
  return at;
}

void for_each_source(const ArrayOrGroup& node, FunctionRef<void(const Location&)> visit) {
  if (store_of(node).for_each_source(visit)) return;
  std::visit([&](const auto& own) { visit(own.location()); }, node);
}

const Store& store_of(const ArrayOrGroup& node) {
  return std::visit([](const auto& own) -> const Store& { return *own.state().store; }, node);
}

}  // namespace headrace
