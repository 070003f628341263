#include "copy/resolved_target.h"

#include "copy/archive.h"
#include "copy/label_copy.h"
#include "copy/source_view.h"
#include "copy/spec/update_spec.h"
#include "dataset/image/image_series.h"
#include "dataset/ome/ome_version.h"
#include "dataset/views/array_views.h"
#include "dataset/views/join_sources.h"
#include "engine/journal/journal.h"
#include "format/new_array.h"
#include "format/open_node.h"
#include "node/group_view.h"
#include "node/open.h"
#include "node/overlap.h"
#include "runtime/call_limits.h"
#include "store/open_store.h"

namespace headrace::copying {
namespace {

void refuse_layout(const Layout& layout) {
  using Rule = Blocking::Rule;
  if (layout.format.empty() && layout.chunks.rule == Rule::keep &&
      layout.shards.rule == Rule::keep && layout.codec == "keep") {
    return;
  }
  fail(ErrorKind::invalid_argument,
       "a copy at an offset uses the destination's own format, chunks, shards and codec, so leave "
       "them out");
}

}  // namespace

ResolvedTarget::ResolvedTarget(const CopySource& source, const Location& location,
                               CopyOptions options, Call& call)
    : source_(source), location_(location), options_(std::move(options)), call_(call) {
  if ((!options_.append.empty() || !options_.at_by_name.empty()) && plan_update()) return;
  if (options_.at) {
    open_existing_array();
    return;
  }
  refuse_inside_file(location, call);
  node_.store = open_store(location);
  const bool is_archive = makes_archive(location, options_);
  options_.layout.format = format_for_ome_version(options_, is_archive ? "" : node_.store->name());
  if (is_archive) {
    options_ = with_archive_defaults(source, location, options_);
    return;
  }
  options_.layout.format =
      format_name(parent_group_.emplace(location, call).choose_format(options_.layout));
}

CopySpec ResolvedTarget::describe() const {
  if (update_) return *update_;
  ChosenImages chosen = choose_images(source_, options_, call_);
  for (Array& image : chosen.images) image = with_requested_type(image, options_, call_);
  // It describes the type that the file has.
  if (options_.dtype || options_.unpack) chosen.ome_xml.clear();
  const std::string name = node_.store->name();
  if (chosen.images.size() > 1)
    return build_series_spec(std::get<Array>(source_), chosen, name, options_, call_);
  const CopySource source = chosen.images.empty() ? source_ : chosen.images.front();
  if (parent_group_) {
    if (auto label = describe_label(source, location_, options_, call_)) return std::move(*label);
  }
  if (std::holds_alternative<Group>(source) || options_.pyramid) {
    return build_copy_spec(source, name, options_, call_);
  }
  return build_array_spec(source, node_, parent_group_ && parent_group_->group_format(), options_,
                          call_);
}

void ResolvedTarget::protect_source() const {
  if (!options_.overwrite || options_.at) return;
  if (const auto* array = std::get_if<Array>(&source_)) require_no_alias(*array, location_, call_);
  if (const auto* group = std::get_if<Group>(&source_)) require_no_alias(*group, location_, call_);
}

void ResolvedTarget::add_to_parent_group() const {
  if (!parent_group_) return;
  // Only the last part publishes anything.
  if (options_.part && find_node(*node_.store, call_) == NodeKind::none) return;
  parent_group_->add_member(choose_format(options_.layout.format, ""),
                            CallLimits(call_, "copy").sync(), call_);
}

bool ResolvedTarget::plan_update() {
  const bool appends = !options_.append.empty();
  if (options_.at || (appends && (options_.part || !options_.at_by_name.empty())))
    fail(ErrorKind::invalid_argument, "an append takes neither an offset nor parts");
  // A call of its own, since this reads values before the copy has reserved its memory.
  Call reading(without_progress(call_.options()));
  std::optional<ArrayOrGroup> destination;
  try {
    destination = open_any(location_, Array::Mode::read_write, reading);
  } catch (const Error& error) {
    if (appends && (error.kind() == ErrorKind::not_found || error.kind() == ErrorKind::unfinished))
      return false;
    throw;
  }
  if (!appends) refuse_layout(options_.layout);
  if (options_.pyramid) {
    fail(ErrorKind::invalid_argument,
         "{}: exists, and gets no new pyramid. Make the source an image like it first.",
         store_of(*destination).name());
  }
  node_.store = std::visit([](const auto& node) { return node.state().store; }, *destination);

  std::optional<ArrayOrGroup> source;
  if (const auto* group = std::get_if<Group>(&source_)) {
    source = *group;
  } else {
    const Array image = with_requested_type(
        choose_images(source_, options_, reading).images.front(), options_, reading);
    source = options_.select.empty() ? image : select_array(image, options_.select);
  }
  const auto journal =
      appends ? read_journal(*node_.store, JournalName::for_job(kAppendJournal), reading)
              : std::nullopt;
  const Update update = headrace::plan_update(
      *source, *destination, options_, journal ? journal->at.value_or(Shape()) : Shape(), reading);
  options_.at = update.offsets;
  update_ = build_update_spec(*source, *destination, update, appends);
  return true;
}

void ResolvedTarget::open_existing_array() {
  if (std::holds_alternative<Group>(source_) || options_.pyramid) {
    fail(ErrorKind::invalid_argument, "a copy at an offset writes one array, not {}",
         options_.pyramid ? "a pyramid" : "a group. For a dataset, name the axis, as in time=24.");
  }
  refuse_layout(options_.layout);
  node_ = require_array(location_, call_);
  require_writable_format(*node_.store, *node_.metadata);
}

}  // namespace headrace::copying
