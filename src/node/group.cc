#include "headrace/group.h"

#include "engine/journal/claimed_destination.h"
#include "format/open_file.h"
#include "format/zarr/consolidated_metadata.h"
#include "node/consolidation.h"
#include "node/listing/tree_listing.h"
#include "node/open.h"
#include "node/parent_group.h"
#include "runtime/call_limits.h"
#include "store/open_store.h"

namespace headrace {
namespace {

// Whether the location has members but no group metadata. Arrays may be created before their group.
bool lacks_only_metadata(const Location& location, Store& store, Call& call) {
  if (!has_nodes_below(location, call)) return false;
  return find_node(store, call) == NodeKind::none;
}

}  // namespace

Group::Group(std::shared_ptr<const State> state) : state_(std::move(state)) {}

Group Group::open(const Location& location, Mode mode, const RunOptions& run) {
  ArrayOrGroup node = open_any(location, mode, run);
  if (const Array* array = std::get_if<Array>(&node))
    fail(ErrorKind::unsupported, "{}: is an array, not a group", array->state().store->name());
  return std::get<Group>(std::move(node));
}

Group Group::create(const Location& location, const GroupSpec& spec, const RunOptions& run) {
  Call call(run);
  const bool sync = CallLimits(call, "call").sync();
  refuse_inside_file(location, call);
  const std::shared_ptr<Store> store = open_store(location);
  const ParentGroup parent_group(location, call);
  const Format format = parent_group.choose_format(spec.format);
  if (format == Format::npy) {
    fail(ErrorKind::invalid_argument, "{}: a .npy file cannot be a group. Use zarr3, zarr2 or n5.",
         store->name());
  }
  const std::string attributes = new_group_attributes(spec.attributes, format, call);
  const WriteIntent intent = {
      .job = {.job = identity_of("create"),
              .target_version = identity_of(format_name(format) + attributes),
              .source = "nothing"},
      .resumable = false,
      .overwrite = spec.overwrite};
  const bool has_two_documents = format == Format::zarr2 && attributes != "{}";
  bool needs_journal = false;
  try {
    needs_journal = decide_start(*store, intent, call).record.clearing || has_two_documents;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::already_exists || spec.overwrite ||
        !lacks_only_metadata(location, *store, call)) {
      throw;
    }
  }
  std::optional<ClaimedDestination> destination;
  if (needs_journal) destination.emplace(*store, intent, sync, call);
  if (!write_group(*store, format, attributes, /*exclusive=*/true, {.durable = sync}, call)) {
    fail(ErrorKind::already_exists, "{}: someone else has just created a group here",
         store->name());
  }
  if (destination) destination->complete(nullptr);
  parent_group.add_member(format, sync, call);
  return Group(std::make_shared<State>(
      State{with_absolute_url(location), Mode::read_write, store, {format, attributes}}));
}

const Location& Group::location() const { return state_->location; }
Group::Mode Group::mode() const { return state_->mode; }
std::string Group::format() const { return format_name(state_->metadata.format); }
std::string Group::attributes() const { return state_->metadata.attributes; }
std::string Group::attribute_types() const { return state_->metadata.attribute_types; }

Location Group::location(const std::string& path) const {
  const auto normalized = normalize_member_path(path);
  if (!normalized || normalized->empty()) {
    fail(ErrorKind::invalid_argument, "{}: '{:.200}' is no path below this group",
         state_->store->name(), path);
  }
  return location_below(state_->location, *normalized);
}

void Group::update_attributes(const std::string& set, const std::vector<std::string>& remove,
                              const RunOptions& run) {
  if (state_->mode != Mode::read_write) {
    fail(ErrorKind::permission, "{}: was opened read-only. Open it with mode \"r+\" to change it.",
         state_->store->name());
  }
  Call call(run);
  const bool sync = CallLimits(call, "call").sync();
  require_safe_merges(*state_->store, call);
  auto changed = std::make_shared<State>(*state_);
  GroupMetadata& metadata = changed->metadata;
  metadata.attributes =
      update_stored_attributes(*changed->store, metadata, set, remove, sync, call);
  metadata.stated = true;
  state_ = changed;
  refresh_consolidated(changed->location, metadata.format, sync, call, Refresh::group);
}

ArrayOrGroup Group::at(const std::string& path, const RunOptions& run) const {
  Call call(run);
  return open_member(*this, path, call);
}

std::vector<std::string> Group::names(const RunOptions& run) const {
  if (state_->metadata.in_file) return state_->metadata.in_file->members;
  Call call(run);
  std::vector<std::string> names;
  for (ListedMember& member : list_whole_tree(*this, {.depth = 1}, call).nodes) {
    if (!member.path.empty()) names.push_back(std::move(member.path));
  }
  return names;
}

std::vector<Group::Member> Group::members(int depth, const RunOptions& run,
                                          const OnFault& on_fault) const {
  if (depth < 0) fail(ErrorKind::invalid_argument, "the depth cannot be negative");
  Call call(run);
  std::vector<Member> members;
  for (ListedMember& member : list_whole_tree(*this, {.depth = depth}, call).nodes) {
    if (member.fault && !on_fault) throw Error(*member.fault);
    if (member.fault) on_fault(member.path, *member.fault);
    if (member.node && !member.path.empty())
      members.push_back({std::move(member.path), std::move(*member.node)});
  }
  return members;
}

Group Group::without_consolidated() const {
  auto changed = std::make_shared<State>(*state_);
  changed->uses_consolidated_metadata = false;
  changed->metadata.consolidated_metadata = nullptr;
  return Group(std::move(changed));
}

bool Group::has_consolidated(const RunOptions& run) const {
  const GroupMetadata& metadata = state_->metadata;
  if (metadata.consolidated || metadata.consolidated_metadata) return true;
  Call call(run);
  return metadata.format == Format::zarr2 &&
         ConsolidatedMetadata::read_zarr2(*state_->store, call) != nullptr;
}

}  // namespace headrace
