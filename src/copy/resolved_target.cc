#include "copy/resolved_target.h"

#include "copy/archive.h"
#include "copy/label_copy.h"
#include "format/new_array.h"
#include "format/open_node.h"
#include "meaning/image/image_series.h"
#include "meaning/ome/ome_version.h"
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
  const ChosenImages chosen = choose_images(source_, options_, call_);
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
  if (const auto* array = std::get_if<Array>(&source_))
    require_no_alias(array->location(), location_, call_);
  if (const auto* group = std::get_if<Group>(&source_))
    require_no_alias(group->location(), location_, call_);
}

void ResolvedTarget::add_to_parent_group() const {
  if (!parent_group_) return;
  // Only the last part publishes anything.
  if (options_.part && find_node(*node_.store, call_) == NodeKind::none) return;
  parent_group_->add_member(choose_format(options_.layout.format, ""),
                            CallLimits(call_, "copy").sync(), call_);
}

void ResolvedTarget::open_existing_array() {
  if (std::holds_alternative<Group>(source_) || options_.pyramid) {
    fail(ErrorKind::invalid_argument, "a copy at an offset writes one array, not {}",
         options_.pyramid ? "a pyramid" : "a group");
  }
  refuse_layout(options_.layout);
  node_ = require_array(location_, call_);
  require_writable_format(*node_.store, *node_.metadata);
}

}  // namespace headrace::copying
