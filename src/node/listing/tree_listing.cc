#include "node/listing/tree_listing.h"

#include <algorithm>
#include <deque>

#include "format/member.h"
#include "format/zarr/consolidated_metadata.h"
#include "format/zarr/zarr2.h"
#include "node/listing/folder_contents.h"
#include "node/parent_group.h"
#include "runtime/parallel_for.h"

namespace headrace {
namespace {

constexpr int kDeepestGroup = 64;
// A well's row is the furthest that a group lies from the attributes that describe it.
constexpr std::size_t kLevelsToLookUp = 3;
constexpr std::size_t kNoSpot = SIZE_MAX;

// A place that is being looked at. One without metadata is a group that is not `wanted` yet.
struct Spot {
  ListedMember counted;
  Candidate candidate;
  std::size_t parent = kNoSpot;
  int depth = 0;
  bool wanted = false;
  bool listed = true;    // Whether a listing showed its contents, or is expected to.
  std::string identity;  // For a local folder.
  std::optional<Error> denial;
  FolderContents contents;
  std::size_t first_child = 0;
  std::size_t children = 0;

  const Group* group() const { return counted.node ? std::get_if<Group>(&*counted.node) : nullptr; }
};

Group changed_group(const Group& group, FunctionRef<void(GroupMetadata&)> change) {
  auto state = std::make_shared<Group::State>(group.state());
  change(state->metadata);
  return Group(std::move(state));
}

class ListingTaker {
 public:
  ListingTaker(const Group& group, const TreeListingOptions& options, Call& call)
      : options_(options), call_(call), memory_(*group.state().store, call) {
    spots_.push_back({.counted = {.path = "", .node = group}, .wanted = true});
  }

  TreeListing run() {
    look_into_root();
    for (std::size_t start = 0; start < spots_.size();) {
      const std::size_t end = spots_.size();
      for (std::size_t index = start; index < end; ++index) settle(index);
      for (std::size_t index = start; index < end; ++index) follow_candidates(index);
      parallel_for(spots_.size() - end, memory_.width(), call_,
                   [&](std::size_t number) { visit(spots_[end + number]); });
      start = end;
    }
    for (std::size_t index = 0; index < spots_.size(); ++index) note_if_missing(index);
    collect(spots_.front(), true);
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

  void look_into_root() {
    Spot& root = spots_.front();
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
    if (!state.metadata.consolidated_metadata && hints.empty()) hints = look_up(root);
    const Group::State& known = root.group()->state();
    listing_.basis = known.metadata.consolidated_metadata ? TreeListing::Basis::consolidated
                     : hints.empty()                      ? TreeListing::Basis::nothing
                                                          : TreeListing::Basis::attributes;
    if (listing_.basis == TreeListing::Basis::nothing) return;
    hints.push_back({"ro-crate-metadata.json", MemberHint::Kind::file});
    root.contents = infer_group(known, hints, options_.thorough, call_);
    if (options_.thorough) root.counted.journals = find_journals(*state.store, call_);
  }

  // What the groups above say of this one. It gets their consolidated metadata, if they have one.
  std::vector<MemberHint> look_up(Spot& root) {
    const Group::State own = root.group()->state();
    std::vector<Ancestor> ancestors = ancestors_of(own.location);
    ancestors.resize(std::min(ancestors.size(), kLevelsToLookUp));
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
        root.counted.node = changed_group(*root.group(), [&](GroupMetadata& metadata) {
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

  // False if the store cannot.
  bool list(Spot& spot) {
    const Group group = *spot.group();
    const Group::State& state = group.state();
    auto contents = list_group(state, options_.thorough, memory_, call_);
    if (!contents) return false;
    spot.contents = std::move(*contents);
    if (!state.store->traits().lists_consistently && state.metadata.format != Format::n5)
      add_unlisted_members(state, spot.contents, call_);
    if (spot.contents.has_journal) spot.counted.journals = find_journals(*state.store, call_);
    if (state.metadata.stated) return true;
    refuse_unfinished(*state.store, spot.counted.journals);
    if (spot.contents.has_zattrs && state.metadata.format != Format::n5) {
      spot.counted.node = changed_group(group, [&](GroupMetadata& metadata) {
        metadata.format = Format::zarr2;
        metadata.attributes = read_zarr2_group_attributes(*state.store, call_);
      });
      // It lists a fileset's series, and has no members to show that it is a group.
      spot.wanted |= spot.candidate.name == "OME";
    }
    return true;
  }

  // On any thread. It changes only its own spot, and reads those above.
  void visit(Spot& spot) {
    try {
      open(spot);
      if (!spot.counted.node) return;
      if (spot.group() != nullptr) return look_into_group(spot);
      if (!options_.thorough || !spot.listed) return;
      const Array::State& array = std::get<Array>(*spot.counted.node).state();
      spot.contents = list_array(array, options_.every_file, memory_, call_);
      if (spot.contents.has_journal) spot.counted.journals = find_journals(*array.store, call_);
    } catch (const Error& error) {
      const bool remote = spots_[spot.parent].group()->state().store->remote();
      if (!blames_member(error) && (error.kind() != ErrorKind::io || remote)) throw;
      spot.counted.node.reset();
      spot.counted.fault = error;
      spot.contents = {};
      spot.wanted = true;
    }
  }

  void open(Spot& spot) {
    const Group::State& above = spots_[spot.parent].group()->state();
    const std::string& name = spot.candidate.name;
    if (!is_member_name(name)) {
      fail(ErrorKind::unsupported,
           "{}: has a member named '{:.200}', which cannot be part of a path", above.store->name(),
           name);
    }
    if (spot.depth > kDeepestGroup) {
      fail(ErrorKind::unsupported, "{}: lies more than {} levels deep", above.store->name(name),
           kDeepestGroup);
    }
    if (spot.candidate.opened) {
      spot.counted.node = std::exchange(spot.candidate.opened, std::nullopt);
      spot.wanted = true;
      return;
    }
    Node node = spot.listed ? read_member(above, name, false, call_) : read_unlisted(above, spot);
    if (node.group && node.store->folder() && candidates_back(spot, *node.store)) return;
    // In N5, every folder is a group.
    spot.wanted = node.metadata || node.group.value().stated ||
                  (spot.listed && node.group.value().format == Format::n5);
    spot.counted.node = member_handle(above, name, std::move(node));
    memory_.charge(*spot.counted.node);
  }

  Node read_unlisted(const Group::State& above, Spot& spot) {
    const std::string& name = spot.candidate.name;
    const GroupMetadata& metadata = above.metadata;
    const std::string place = join_path(metadata.place, name);
    Node node;
    try {
      node = read_member(above, name, trusts(above), call_);
      if (node.metadata || node.group.value().stated) return node;
    } catch (const Error& error) {
      // Without permission to list, a bucket denies a missing key as it does a forbidden one.
      if (error.kind() != ErrorKind::permission) throw;
      spot.denial = error;
      node = unstated_member(above, name);
    }
    if (!metadata.consolidated_metadata || metadata.consolidated_metadata->find(place) == nullptr)
      return node;
    call_.warn(node.store->name() + ": is known only from consolidated metadata");
    return read_member(above, name, true, call_);
  }

  bool candidates_back(Spot& spot, const Store& store) const {
    spot.identity = store.identity();
    const std::string within = spot.identity.ends_with('/') ? spot.identity : spot.identity + '/';
    for (std::size_t above = spot.parent; above != kNoSpot; above = spots_[above].parent) {
      if (!(spots_[above].identity + '/').starts_with(within)) continue;
      call_.warn(store.name() + ": is a link to a folder that holds it, so it is left out");
      return true;
    }
    return false;
  }

  void look_into_group(Spot& spot) {
    // Beyond the depth, the only question is whether a plain folder leads to anything.
    if (spot.depth >= options_.depth && spot.wanted) return;
    if (spot.listed && list(spot)) return;
    const Group::State& state = spot.group()->state();
    std::vector<MemberHint> hints =
        trusts(state) ? std::vector<MemberHint>() : hints_of(state, call_);
    if (spot.listed && hints.empty()) {
      fail(ErrorKind::permission, "{}: may not be listed, so its contents are unknown",
           state.store->name());
    }
    if (spot.listed)
      call_.warn(state.store->name() + ": may not be listed, so things may be missed");
    spot.listed = false;
    hints.insert(hints.end(), spot.candidate.further.begin(), spot.candidate.further.end());
    spot.contents = infer_group(state, hints, options_.thorough, call_);
  }

  // The folders on the way to a member are groups.
  void settle(std::size_t index) {
    const Spot& spot = spots_[index];
    if (!spot.wanted) return;
    if (index > 0 && !listing_.format && spot.counted.node) {
      const Group* group = spot.group();
      if (group == nullptr) {
        listing_.format = std::get<Array>(*spot.counted.node).state().metadata.format;
      } else if (group->state().metadata.stated) {
        listing_.format = group->state().metadata.format;
      }
    }
    for (std::size_t above = spot.parent; above != kNoSpot; above = spots_[above].parent)
      spots_[above].wanted = true;
  }

  void follow_candidates(std::size_t index) {
    Spot& spot = spots_[index];
    std::vector<Candidate> candidates = std::exchange(spot.contents.candidates, {});
    if (spot.depth >= options_.depth) {
      const Spot* last = &spot;
      while (last->depth > options_.depth) last = &spots_[last->parent];
      if (last->wanted) return;
    }
    spot.first_child = spots_.size();
    for (Candidate& candidate : candidates) {
      if (spots_.size() > options_.most_folders) return;
      std::string path = join_path(spot.counted.path, candidate.name);
      memory_.charge(sizeof(Spot) + 2 * sizeof(ListedMember) + 3 * path.size() +
                     candidate.further.size() * 2 * sizeof(MemberHint));
      spots_.push_back({.counted = {std::move(path)},
                        .candidate = std::move(candidate),
                        .parent = index,
                        .depth = spot.depth + 1,
                        .listed = spot.listed});
      ++spot.children;
    }
  }

  void note_if_missing(std::size_t index) {
    Spot& spot = spots_[index];
    if (spot.wanted || !spot.candidate.declared || spot.group() == nullptr) return;
    const std::shared_ptr<Store> store = spot.group()->state().store;
    spot.counted.journals = find_journals(*store, call_);
    try {
      refuse_unfinished(*store, spot.counted.journals);
    } catch (const Error& error) {
      spot.denial = error;
    }
    if (!spot.denial) return call_.warn(store->name() + ": is named in the attributes, but absent");
    spot.counted.node.reset();
    spot.counted.fault = spot.denial;
    spot.wanted = true;
    settle(index);
  }

  void collect(Spot& spot, bool is_root = false) {
    const std::string path = spot.counted.path;
    const bool attributes_taken = spot.wanted && spot.group() != nullptr &&
                                  spot.group()->state().metadata.format == Format::zarr2;
    for (SideFile& file : spot.contents.files) {
      if (attributes_taken && file.key == kZarr2Attributes) continue;
      memory_.charge(path.size());
      file.key = join_path(path, file.key);
      listing_.files.push_back(std::move(file));
    }
    if (is_root || (spot.wanted && spot.depth <= options_.depth))
      listing_.nodes.push_back(std::move(spot.counted));
    for (std::size_t child = 0; child < spot.children; ++child)
      collect(spots_[spot.first_child + child]);
  }

  const TreeListingOptions options_;
  Call& call_;
  ListingMemory memory_;
  std::deque<Spot> spots_;  // Level by level, so that the members of a group are together.
  TreeListing listing_;
};

}  // namespace

TreeListing list_tree(const Group& group, const TreeListingOptions& options, Call& call) {
  return ListingTaker(group, options, call).run();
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
