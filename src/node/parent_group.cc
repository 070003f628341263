#include "node/parent_group.h"

#include <array>
#include <atomic>

#include "base/strings.h"
#include "engine/journal/journal_record.h"
#include "engine/source/object_listing.h"
#include "format/n5/n5.h"
#include "format/new_array.h"
#include "format/node.h"
#include "format/zarr/zarr2.h"
#include "format/zarr/zarr3.h"
#include "headrace/detail/externally_written_copy.h"
#include "node/array_state.h"
#include "node/consolidation.h"
#include "store/open_store.h"
#include "store/prefix_store.h"

namespace headrace {
namespace {

// The folders above may belong to anyone, and be forbidden or damaged. That is no reason to fail.
bool is_ignorable_above(const Error& error) {
  return error.kind() != ErrorKind::interrupted && error.kind() != ErrorKind::io;
}

// Returns for each ancestor whether it has any metadata key.
std::vector<std::atomic<bool>> probe_ancestors(const std::vector<Ancestor>& ancestors, Call& call) {
  constexpr std::array kKeys = {kZarr3Node, kZarr2Group, kZarr2Array, kN5Attributes};
  std::vector<std::atomic<bool>> found(ancestors.size());
  const auto probe = [&](std::size_t number) {
    const std::size_t level = number / kKeys.size();
    try {
      if (ancestors[level].store->open(kKeys[number % kKeys.size()], {}, call)) found[level] = true;
    } catch (const Error& error) {
      if (!is_ignorable_above(error) && ancestors[level].store->remote()) throw;
    }
  };
  if (!ancestors.empty()) {
    for_each_request(ancestors.size() * kKeys.size(), *ancestors.front().store, call, probe);
  }
  return found;
}

}  // namespace

std::vector<Ancestor> ancestors_of(const Location& location, AncestorsUpTo limit) {
  std::vector<Ancestor> ancestors;
  Location top = location;
  std::string path;
  for (auto parent = parent_of(top); parent && is_member_name(parent->name);
       parent = parent_of(top)) {
    if (limit == AncestorsUpTo::staging_folder && parent->name.starts_with(kStagedPrefix)) break;
    path = join_path(parent->name, path);
    top = std::move(parent->location);
    ancestors.push_back({nullptr, path});
  }
  if (ancestors.empty()) return ancestors;
  const std::shared_ptr<Store> store = open_store(top);
  for (Ancestor& ancestor : ancestors) {
    const std::size_t above = path.size() - ancestor.path.size();
    ancestor.store = store_below(store, path.substr(0, above - (above > 0 ? 1 : 0)));
  }
  return ancestors;
}

void mark_n5_root(const Location& array, bool sync, Call& call) {
  for (auto above = parent_of(array); above && !lowercase(above->name).ends_with(".n5");
       above = parent_of(above->location)) {
    const std::shared_ptr<Store> store = open_store(above->location);
    if (lowercase(store->name()).ends_with(".n5")) return write_n5_root(*store, sync, call);
  }
}

void refuse_unfinished_pyramid(Store& store, Call& call) {
  if (!read_journal(store, JournalName::for_job(kPyramidJob), call)) return;
  fail(ErrorKind::unfinished,
       "{0}: its pyramid is unfinished. Wait for that job to end, or finish it with "
       "`headrace pyramid {0}`.",
       store.name());
}

void refuse_unfinished_pyramid_above(const Location& location, Call& call) {
  // A label image lies this far below its plate, as in A/1/0/labels/cells.
  constexpr std::size_t kMaxDepth = 5;
  std::vector<Ancestor> ancestors = ancestors_of(location);
  ancestors.resize(std::min(ancestors.size(), kMaxDepth));
  for (const Ancestor& ancestor : ancestors) {
    try {
      refuse_unfinished_pyramid(*ancestor.store, call);
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::unfinished || !is_ignorable_above(error)) throw;
    }
  }
}

ParentGroup::ParentGroup(const Location& location, Call& call) : location_(location) {
  const std::vector<Ancestor> ancestors = ancestors_of(location);
  const auto found = probe_ancestors(ancestors, call);
  for (std::size_t level = 0; level < ancestors.size(); ++level) {
    try {
      const NodeIdentity mark =
          found[level] ? identify_node(*ancestors[level].store, call) : NodeIdentity();
      within_array_ = mark.kind == NodeKind::array;
      if (mark.kind == NodeKind::group) format_ = mark.format;
      if (mark.kind != NodeKind::none) return;
    } catch (const Error& error) {
      if (!is_ignorable_above(error)) throw;
      return;
    }
    between_.push_back(ancestors[level]);
  }
}

void ParentGroup::refuse_unfinished(Call& call) const {
  for (const Ancestor& ancestor : between_) headrace::refuse_unfinished(*ancestor.store, call);
}

Format ParentGroup::choose_format(std::string_view given) const {
  const std::string name = open_store(location_)->name();
  const Format own = headrace::choose_format(given, name);
  if (!given.empty() || own != Format::zarr3 || !format_) return own;
  return format_ == Format::n5 && lowercase(name).ends_with(".zarr") ? own : *format_;
}

Format ParentGroup::choose_format(const Layout& layout) const {
  const Blocking::Rule shards = layout.shards.rule;
  return shards == Blocking::Rule::keep || shards == Blocking::Rule::none
             ? choose_format(layout.format)
             : headrace::choose_format(layout.format, open_store(location_)->name());
}

void ParentGroup::add_member(Format format, bool sync, Call& call) const {
  if (format == Format::n5) return mark_n5_root(location_, sync, call);
  if (format == Format::npy || !format_ || format_ == Format::n5) return;
  if (format != format_) {
    call.warn(
        fmt::format("{}: is {} in a group that is {}, so other readers will not find it there",
                    open_store(location_)->name(), format_name(format), format_name(*format_)));
    return;
  }
  // Parents come first. Another writer that finds one of these groups takes those above it to
  // exist, and a gap would end its search for consolidated metadata. If that writer creates a group
  // first, that is just as good.
  for (auto ancestor = between_.rbegin(); ancestor != between_.rend(); ++ancestor) {
    static_cast<void>(
        write_group(*ancestor->store, format, "{}", /*exclusive=*/true, {.durable = sync}, call));
  }
  refresh_consolidated(location_, format, sync, call, Refresh::with_members);
}

}  // namespace headrace
