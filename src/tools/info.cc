// Gathers the Info of an array or a group. info_text.cc formats it.
#include "headrace/info.h"

#include <algorithm>

#include "dataset/detect_convention.h"
#include "dataset/views/join_sources.h"
#include "engine/selected_region.h"
#include "engine/source/object_listing.h"
#include "format/member.h"
#include "node/listing/tree_listing.h"
#include "node/open.h"
#include "runtime/memory_costs.h"
#include "runtime/parallel_for.h"
#include "store/open_store.h"

namespace headrace {
namespace {

// Returns "3/16" for a journal key such as ".headrace-create-3-of-16.json", or an empty string if
// the copy is not in parts.
std::string part_from_journal_key(std::string_view key) {
  const std::string start = fmt::format("{}-", JournalName::for_new_array().staging);
  const std::size_t middle = key.find("-of-");
  if (!key.starts_with(start) || middle == std::string_view::npos) return {};
  const std::string_view count = key.substr(middle + 4);
  return fmt::format("{}/{}", key.substr(start.size(), middle - start.size()),
                     count.substr(0, count.find('.')));
}

void add_unfinished_copies(const std::vector<FoundJournal>& journals, Info& info) {
  for (const auto& [key, record] : journals) {
    info.unfinished.push_back(
        {record.source, record.at, static_cast<std::uint64_t>(record.finished),
         static_cast<std::uint64_t>(record.objects), part_from_journal_key(key)});
  }
  // Sorting by length first puts part "2/16" before "10/16".
  std::ranges::stable_sort(info.unfinished, {}, [](const UnfinishedCopy& copy) {
    return std::pair(copy.part.size(), copy.part);
  });
}

// Sets the stored size and the number of objects, if the store can be listed.
void measure_array(const Array& array, Info& info, Call& call) {
  const ObjectListing found =
      list_objects(SelectedRegion(array.state().region(), Selection()).region, true, 0, call);
  // A view counts as listed even if the arrays that it reads are not.
  if (!found.listed ||
      (found.objects == 0 && !found.occupancy.is_complete() && array.state().metadata.view))
    return;
  info.stored_objects = found.objects;
  info.stored_bytes = found.bytes;
}

Info describe_member(const Store& top, ListedMember member) {
  Info info;
  info.location = top.name();
  if (!member.path.empty()) info.location += '/' + member.path;
  info.path = std::move(member.path);
  add_unfinished_copies(member.journals, info);
  if (member.fault && info.unfinished.empty()) info.fault = member.fault->what();
  if (!member.node) return info;
  if (Array* array = std::get_if<Array>(&*member.node)) {
    info.array = std::move(*array);
    return info;
  }
  info.group = std::get<Group>(std::move(*member.node));
  info.kind = detect_convention(info.group->state().metadata);
  info.stored_objects = info.stored_bytes = 0;
  return info;
}

// Adds each array's stored size to all groups above it. The members are in depth-first order. A sum
// is unknown if any of its terms is.
void sum_stored_sizes(Info& top) {
  std::vector<Info*> ancestors = {&top};
  for (Info& member : top.members) {
    while (ancestors.size() > 1 && !member.path.starts_with(ancestors.back()->path + '/'))
      ancestors.pop_back();
    if (member.group) ancestors.push_back(&member);
    if (!member.array) continue;
    for (Info* group : ancestors) {
      const auto add = [](auto& sum, const auto& part) {
        sum = sum && part ? std::optional(*sum + *part) : std::nullopt;
      };
      add(group->stored_objects, member.stored_objects);
      add(group->stored_bytes, member.stored_bytes);
    }
  }
}

// Whether there are arrays other than scalars, and every axis of those has a name.
bool names_all_axes(const std::vector<Info>& members) {
  bool any = false;
  for (const Info& member : members) {
    if (!member.array || member.array->shape().empty()) continue;
    const DimensionNames dims = member.array->dims();
    if (dims.empty() || std::ranges::count(dims, std::optional<std::string>()) > 0) return false;
    any = true;
  }
  return any;
}

Info describe_group(const Group& group, Call& call) {
  TreeListing listing = list_whole_tree(group, {.thorough = true}, call);
  const Store& store = *group.state().store;
  Info top = describe_member(store, std::move(listing.nodes.front()));
  top.members.reserve(listing.nodes.size() - 1);
  for (ListedMember& member : std::span(listing.nodes).subspan(1))
    top.members.push_back(describe_member(store, std::move(member)));
  for (SideFile& file : listing.files) top.files.push_back({std::move(file.key), file.size});

  const bool listable = listing.basis == TreeListing::Basis::listing;
  const ExtraThreads threads(listing.width, kRequestMemory, call.memory_limit(), call);
  parallel_for(listable ? top.members.size() : 0, threads.width(), call, [&](std::size_t index) {
    Info& member = top.members[index];
    try {
      if (member.array) measure_array(*member.array, member, call);
    } catch (const Error& error) {
      if (!is_member_error(error)) throw;
      member.fault = error.what();
    }
  });
  sum_stored_sizes(top);
  const Format format = group.state().metadata.format;
  if (top.kind.empty() && (format == Format::zarr2 || format == Format::zarr3) &&
      names_all_axes(top.members)) {
    top.kind = "xarray dataset";
  }
  return top;
}

}  // namespace

Info info(const Location& location, const RunOptions& run) {
  Call call(without_progress(run));
  Info result;
  std::optional<ArrayOrGroup> found;
  try {
    found = open_or_join(location, Array::Mode::read, {}, call);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::unfinished) throw;
    const Node node = {open_store(location)};
    result.location = node.store->name();
    add_unfinished_copies(unfinished_copies(node, call), result);
    // The unfinished copy may have a group further up as its destination.
    if (result.unfinished.empty()) throw;
    return result;
  }
  if (const Group* group = std::get_if<Group>(&*found)) return describe_group(*group, call);
  const Array& array = std::get<Array>(*found);
  result.array = array;
  result.location = array.state().store->name();
  add_unfinished_copies(unfinished_copies({array.state().store, array.state().metadata}, call),
                        result);
  measure_array(array, result, call);
  return result;
}

}  // namespace headrace
