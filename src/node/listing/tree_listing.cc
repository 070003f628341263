#include "node/listing/tree_listing.h"

#include <algorithm>
#include <deque>

#include "format/member.h"
#include "format/zarr/consolidated_metadata.h"
#include "format/zarr/zarr2.h"
#include "node/group_view.h"
#include "node/listing/folder_contents.h"
#include "node/parent_group.h"
#include "runtime/parallel_for.h"

namespace headrace {
namespace {

// This ends the search in a store that has endless folders, and bounds the recursion in collect().
constexpr int kMaxGroupDepth = 64;
// How many ancestors are searched for metadata that describes the group. In OME-Zarr, a well's row
// is the group that lies furthest from the attributes that describe it.
constexpr std::size_t kMaxAncestorsToSearch = 3;
constexpr std::size_t kNoParent = SIZE_MAX;

// One folder in the search. A folder without metadata is held as an implicit group, and becomes a
// member only once something is found below it.
struct Folder {
  ListedMember member;  // What the result will have for it.
  Candidate candidate;
  std::size_t parent = kNoParent;
  int depth = 0;
  bool is_member = false;           // Whether it belongs in the result.
  bool listed = true;               // Whether a listing showed its contents, or is expected to.
  std::string identity;             // Of a local folder, to detect cycles of symbolic links.
  std::optional<Error> open_error;  // Its fault, should it be declared and yet not be found.
  FolderContents contents;
  std::size_t first_child = 0;
  std::size_t children = 0;

  const Group* group() const { return member.node ? std::get_if<Group>(&*member.node) : nullptr; }
};

Group changed_group(const Group& group, FunctionRef<void(GroupMetadata&)> change) {
  auto state = std::make_shared<Group::State>(group.state());
  change(state->metadata);
  return Group(std::move(state));
}

// A breadth-first search that visits all the folders of one level concurrently.
//
// Invariants:
// - `folders_` grows only between levels, on the calling thread. It is a deque, so references stay
//   valid.
// - visit() changes only its own folder, and reads only its ancestors, so it needs no lock.
// - The children of a folder are adjacent and in the order of its candidates. So the result does
//   not depend on the timing of threads.
// - A folder is a member if it has metadata, has a fault, or lies on the way to a member. In N5,
//   every listed folder is one. Arrays have no candidates, so folders of chunks are never entered.
// - Beyond `options.depth`, the search continues only to decide whether a folder without metadata
//   at that depth is a member.
// - Where a store cannot list, the candidates come from consolidated metadata and from attributes,
//   and so do those of all the folders below.
// - Folders, handles and side files are charged to `memory_` as they are found.
class TreeWalker {
 public:
  TreeWalker(const Group& group, const TreeListingOptions& options, Call& call)
      : options_(options), call_(call), memory_(*group.state().store, call) {
    folders_.push_back({.member = {.path = "", .node = group}, .is_member = true});
  }

  TreeListing run() {
    read_root_contents();
    for (std::size_t start = 0; start < folders_.size();) {
      const std::size_t end = folders_.size();
      for (std::size_t index = start; index < end; ++index) propagate_membership(index);
      for (std::size_t index = start; index < end; ++index) enqueue_candidates(index);
      parallel_for(folders_.size() - end, memory_.width(), call_,
                   [&](std::size_t number) { visit(folders_[end + number]); });
      start = end;
    }
    for (std::size_t index = 0; index < folders_.size(); ++index) note_if_missing(index);
    collect(folders_.front(), /*is_root=*/true);
    std::ranges::sort(listing_.files, {}, &SideFile::key);
    const auto repeated = std::ranges::unique(listing_.files, {}, &SideFile::key);
    listing_.files.erase(repeated.begin(), repeated.end());
    listing_.memory = memory_.held();
    listing_.width = memory_.width();
    return std::move(listing_);
  }

 private:
  bool trusts(const Group::State& group) const {
    return !options_.thorough && trusts_consolidated_metadata(group);
  }

  void read_root_contents() {
    Folder& root = folders_.front();
    const Group group = *root.group();
    const Group::State& state = group.state();
    if (state.store->folder()) root.identity = state.store->identity();
    listing_.consolidated = state.metadata.consolidated ||
                            (state.metadata.consolidated_metadata && state.metadata.place.empty());
    if (!trusts(state) && list(root)) {
      listing_.consolidated |= root.contents.has_zmetadata;
      return;
    }
    root.listed = false;
    std::vector<MemberHint> hints =
        trusts(state) ? std::vector<MemberHint>() : hints_of(state, call_);
    if (!state.metadata.consolidated_metadata && hints.empty()) hints = hints_from_ancestors(root);
    const Group::State& known = root.group()->state();
    listing_.basis = known.metadata.consolidated_metadata ? TreeListing::Basis::consolidated
                     : hints.empty()                      ? TreeListing::Basis::nothing
                                                          : TreeListing::Basis::attributes;
    if (listing_.basis == TreeListing::Basis::nothing) return;
    hints.push_back({"ro-crate-metadata.json", MemberHint::Kind::file});
    root.contents = infer_group(known, hints, options_.thorough, call_);
    if (options_.thorough) root.member.journals = find_journals(*state.store, call_);
  }

  // Returns the hints that the groups above the root give for it. If one of them has consolidated
  // metadata that covers the root, the root gets that instead.
  std::vector<MemberHint> hints_from_ancestors(Folder& root) {
    const Group::State own = root.group()->state();
    std::vector<Ancestor> ancestors = ancestors_of(own.location);
    ancestors.resize(std::min(ancestors.size(), kMaxAncestorsToSearch));
    for (const Ancestor& ancestor : ancestors) {
      Node node;
      try {
        node = read_node(ancestor.store, own.metadata.format, call_);
      } catch (const Error& error) {
        if (error.kind() == ErrorKind::interrupted) throw;
      }
      if (!node.group) continue;
      auto consolidated_metadata =
          node.group->format == Format::zarr2 && own.uses_consolidated_metadata
              ? ConsolidatedMetadata::read_zarr2(*node.store, call_)
              : node.group->consolidated_metadata;
      if (own.uses_consolidated_metadata && consolidated_metadata &&
          (consolidated_metadata->find(ancestor.path) != nullptr ||
           !consolidated_metadata->names_in(ancestor.path).empty())) {
        root.member.node = changed_group(*root.group(), [&](GroupMetadata& metadata) {
          metadata.consolidated_metadata = consolidated_metadata;
          metadata.place = ancestor.path;
        });
        return {};
      }
      std::vector<MemberHint> hints;
      for (const MemberHint& hint :
           hints_of({own.location, own.mode, node.store, *node.group}, call_)) {
        if (hint.path.starts_with(ancestor.path + '/'))
          hints.push_back({hint.path.substr(ancestor.path.size() + 1), hint.kind});
      }
      if (!hints.empty()) return hints;
    }
    return {};
  }

  // Lists a group's folder. Returns false if the store cannot list.
  bool list(Folder& folder) {
    const Group group = *folder.group();
    const Group::State& state = group.state();
    auto contents = list_group(state, options_.thorough, memory_, call_);
    if (!contents) return false;
    folder.contents = std::move(*contents);
    if (!state.store->traits().lists_consistently && state.metadata.format != Format::n5)
      add_unlisted_members(state, folder.contents, call_);
    if (folder.contents.has_journal) folder.member.journals = find_journals(*state.store, call_);
    if (state.metadata.stated) return true;
    refuse_unfinished(*state.store, folder.member.journals);
    if (folder.contents.has_zattrs && state.metadata.format != Format::n5) {
      folder.member.node = changed_group(group, [&](GroupMetadata& metadata) {
        metadata.format = Format::zarr2;
        metadata.attributes = read_zarr2_group_attributes(*state.store, call_);
      });
      // The group "OME" names a fileset's series, and has no members to show that it is a group.
      folder.is_member |= folder.candidate.name == "OME";
    }
    return true;
  }

  // Opens a candidate and finds its contents. Runs on any thread.
  void visit(Folder& folder) {
    try {
      open(folder);
      if (!folder.member.node) return;
      if (folder.group() != nullptr) return read_group_contents(folder);
      if (!options_.thorough || !folder.listed) return;
      const Array::State& array = std::get<Array>(*folder.member.node).state();
      folder.contents = list_array(array, options_.every_file, memory_, call_);
      if (folder.contents.has_journal) folder.member.journals = find_journals(*array.store, call_);
    } catch (const Error& error) {
      const bool remote = folders_[folder.parent].group()->state().store->remote();
      if (!is_member_error(error) && (error.kind() != ErrorKind::io || remote)) throw;
      folder.member.node.reset();
      folder.member.fault = error;
      folder.contents = {};
      folder.is_member = true;
    }
  }

  void open(Folder& folder) {
    const Group::State& above = folders_[folder.parent].group()->state();
    const std::string& name = folder.candidate.name;
    if (!is_member_name(name)) {
      fail(ErrorKind::unsupported,
           "{}: has a member named '{:.200}', which cannot be part of a path", above.store->name(),
           name);
    }
    if (folder.depth > kMaxGroupDepth) {
      fail(ErrorKind::unsupported, "{}: lies more than {} levels deep", above.store->name(name),
           kMaxGroupDepth);
    }
    if (folder.candidate.opened) {
      folder.member.node = std::exchange(folder.candidate.opened, std::nullopt);
      folder.is_member = true;
      return;
    }
    Node node = folder.listed
                    ? read_member(above, name, /*from_consolidated_metadata=*/false, call_)
                    : read_unlisted(above, folder);
    if (node.group && node.store->folder() && is_link_cycle(folder, *node.store)) return;
    // In N5, every folder is a group.
    folder.is_member = node.metadata || node.group.value().stated ||
                       (folder.listed && node.group.value().format == Format::n5);
    folder.member.node = member_handle(above, name, std::move(node));
    memory_.charge(*folder.member.node);
  }

  // Reads a candidate that no listing has shown. If the store has nothing there, this falls back on
  // consolidated metadata.
  Node read_unlisted(const Group::State& above, Folder& folder) {
    const std::string& name = folder.candidate.name;
    const GroupMetadata& metadata = above.metadata;
    const std::string place = join_path(metadata.place, name);
    Node node;
    try {
      node = read_member(above, name, trusts(above), call_);
      if (node.metadata || node.group.value().stated) return node;
    } catch (const Error& error) {
      // Without permission to list, a bucket denies a missing key as it does a forbidden one.
      if (error.kind() != ErrorKind::permission) throw;
      folder.open_error = error;
      node = implicit_member(above, name);
    }
    if (!metadata.consolidated_metadata || metadata.consolidated_metadata->find(place) == nullptr)
      return node;
    call_.warn(node.store->name() + ": is known only from consolidated metadata");
    return read_member(above, name, /*from_consolidated_metadata=*/true, call_);
  }

  // Records the folder's identity. Returns true, with a warning, if it is a link to a folder that
  // contains it.
  bool is_link_cycle(Folder& folder, const Store& store) const {
    folder.identity = store.identity();
    const std::string within =
        folder.identity.ends_with('/') ? folder.identity : folder.identity + '/';
    for (std::size_t above = folder.parent; above != kNoParent; above = folders_[above].parent) {
      if (!(folders_[above].identity + '/').starts_with(within)) continue;
      call_.warn(store.name() + ": is a link to a folder that holds it, so it is left out");
      return true;
    }
    return false;
  }

  // Whether an unfinished job above has this folder in JournalRecord::folders.
  bool belongs_to_job(const Folder& folder) const {
    for (std::size_t at = folder.parent; at != kNoParent; at = folders_[at].parent) {
      const ListedMember& above = folders_[at].member;
      for (const FoundJournal& journal : above.journals) {
        const std::size_t start = above.path.empty() ? 0 : above.path.size() + 1;
        if (journal.record.folders.contains(folder.member.path.substr(start))) return true;
      }
    }
    return false;
  }

  void read_group_contents(Folder& folder) {
    // It holds the chunks of an array that has no metadata yet, or none any more.
    if (!folder.is_member && belongs_to_job(folder)) return;
    // Beyond the depth, the only question is whether a plain folder leads to anything.
    if (folder.depth >= options_.depth && folder.is_member) return;
    if (folder.listed && list(folder)) return;
    const Group::State& state = folder.group()->state();
    std::vector<MemberHint> hints =
        trusts(state) ? std::vector<MemberHint>() : hints_of(state, call_);
    if (folder.listed && hints.empty()) {
      fail(ErrorKind::permission, "{}: may not be listed, so its contents are unknown",
           state.store->name());
    }
    if (folder.listed)
      call_.warn(state.store->name() + ": may not be listed, so things may be missed");
    folder.listed = false;
    hints.insert(hints.end(), folder.candidate.hints_below.begin(),
                 folder.candidate.hints_below.end());
    folder.contents = infer_group(state, hints, options_.thorough, call_);
  }

  // If the folder is a member, this makes its ancestors members too, and notes the first format
  // found.
  void propagate_membership(std::size_t index) {
    const Folder& folder = folders_[index];
    if (!folder.is_member) return;
    if (index > 0 && !listing_.format && folder.member.node) {
      const Group* group = folder.group();
      if (group == nullptr) {
        listing_.format = std::get<Array>(*folder.member.node).state().metadata.format;
      } else if (group->state().metadata.stated) {
        listing_.format = group->state().metadata.format;
      }
    }
    for (std::size_t above = folder.parent; above != kNoParent; above = folders_[above].parent)
      folders_[above].is_member = true;
  }

  // Appends the folder's candidates to the next level.
  void enqueue_candidates(std::size_t index) {
    Folder& folder = folders_[index];
    std::vector<Candidate> candidates = std::exchange(folder.contents.candidates, {});
    if (folder.depth >= options_.depth) {
      const Folder* last = &folder;
      while (last->depth > options_.depth) last = &folders_[last->parent];
      if (last->is_member) return;
    }
    folder.first_child = folders_.size();
    for (Candidate& candidate : candidates) {
      if (folders_.size() > options_.max_folders) return;
      std::string path = join_path(folder.member.path, candidate.name);
      memory_.charge(sizeof(Folder) + 2 * sizeof(ListedMember) + 3 * path.size() +
                     candidate.hints_below.size() * 2 * sizeof(MemberHint));
      folders_.push_back({.member = {std::move(path)},
                          .candidate = std::move(candidate),
                          .parent = index,
                          .depth = folder.depth + 1,
                          .listed = folder.listed});
      ++folder.children;
    }
  }

  // Handles a member that the attributes declare, but that was not found. It becomes a fault if it
  // is forbidden or unfinished, and otherwise gives a warning.
  void note_if_missing(std::size_t index) {
    Folder& folder = folders_[index];
    if (folder.is_member || !folder.candidate.declared || folder.group() == nullptr) return;
    const std::shared_ptr<Store> store = folder.group()->state().store;
    folder.member.journals = find_journals(*store, call_);
    try {
      refuse_unfinished(*store, folder.member.journals);
    } catch (const Error& error) {
      folder.open_error = error;
    }
    if (!folder.open_error)
      return call_.warn(store->name() + ": is named in the attributes, but absent");
    folder.member.node.reset();
    folder.member.fault = folder.open_error;
    folder.is_member = true;
    propagate_membership(index);
  }

  // Moves the folder and all below it into the result, depth first.
  void collect(Folder& folder, bool is_root = false) {
    const std::string path = folder.member.path;
    const bool attributes_taken = folder.is_member && folder.group() != nullptr &&
                                  folder.group()->state().metadata.format == Format::zarr2;
    for (SideFile& file : folder.contents.files) {
      if (attributes_taken && file.key == kZarr2Attributes) continue;
      memory_.charge(path.size());
      file.key = join_path(path, file.key);
      listing_.files.push_back(std::move(file));
    }
    if (is_root || (folder.is_member && folder.depth <= options_.depth))
      listing_.nodes.push_back(std::move(folder.member));
    for (std::size_t child = 0; child < folder.children; ++child)
      collect(folders_[folder.first_child + child]);
  }

  const TreeListingOptions options_;
  Call& call_;
  ListingMemory memory_;
  std::deque<Folder> folders_;  // Level by level, so that the members of a group are together.
  TreeListing listing_;
};

}  // namespace

TreeListing list_tree(const Group& group, const TreeListingOptions& options, Call& call) {
  if (group.state().view) return list_view(group, options.depth);
  return TreeWalker(group, options, call).run();
}

TreeListing list_whole_tree(const Group& group, const TreeListingOptions& options, Call& call) {
  TreeListing listing = list_tree(group, options, call);
  const std::string name = group.state().store->name();
  if (listing.basis == TreeListing::Basis::nothing) {
    fail(
        ErrorKind::unsupported,
        "{}: cannot be listed, and has neither consolidated nor OME metadata to say what it holds. "
        "Name one of its arrays, or reach it in a way that can list, such as s3://.",
        name);
  }
  const bool by_attributes = listing.basis == TreeListing::Basis::attributes;
  if (by_attributes || (listing.basis == TreeListing::Basis::consolidated && options.thorough)) {
    call.warn(fmt::format("{}: cannot be listed, so what its {} metadata does not name is missed",
                          name, by_attributes ? "OME" : "consolidated"));
  }
  return listing;
}

}  // namespace headrace
