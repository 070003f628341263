// Groups that are views. Such a group holds its members, and asks no store for them.
#pragma once

#include "node/listing/tree_listing.h"
#include "node/open.h"

namespace headrace {

struct ViewMembers {
  std::vector<ListedMember> members;  // Those one level below, with their names as paths.
  std::vector<SideFile> files;        // At any depth.
  bool consolidated = false;
};

// Returns a group that has just the nodes and files of `listing`, whose first node is its root.
// Side files are read from the store of each group in it.
Group group_view(TreeListing listing, const std::string& name);

// As list_tree() and open_member(), for such a group.
TreeListing list_view(const Group& group, int depth);
std::optional<ArrayOrGroup> find_view_member(const Group& group, std::string_view path);

// Visits the locations from which a node reads: its own, or those of a view's sources.
void for_each_source(const ArrayOrGroup& node, FunctionRef<void(const Location&)> visit);
const Store& store_of(const ArrayOrGroup& node);

}  // namespace headrace
