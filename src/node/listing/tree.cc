#include "node/listing/tree.h"

#include "node/group_view.h"
#include "node/listing/tree_listing.h"
#include "node/open.h"

namespace headrace {

Tree read_tree(const Group& group, Call& call) {
  TreeListing listing = list_whole_tree(group, {.thorough = true, .every_file = true}, call);
  Tree tree = {.store = group.state().store,
               .files = std::move(listing.files),
               .consolidated = listing.consolidated,
               .memory = listing.memory};
  tree.nodes.reserve(listing.nodes.size());
  for (ListedMember& member : listing.nodes) {
    if (member.fault) throw Error(*member.fault);
    const Store& store = store_of(member.node.value());
    refuse_unfinished(store, member.journals);
    for (const FoundJournal& journal : member.journals) {
      call.warn(fmt::format("{}: a copy into it from {} is unfinished", store.name(),
                            journal.record.source));
    }
    tree.nodes.push_back({std::move(member.path), std::move(member.node.value())});
  }
  for (const SideFile& file : tree.files) {
    if (is_member_path(file.key)) continue;
    fail(ErrorKind::unsupported, "{}: has a file named '{:.200}', which is no path inside it",
         tree.store->name(), file.key);
  }
  return tree;
}

}  // namespace headrace
