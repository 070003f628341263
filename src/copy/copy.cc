// The public functions that copy. They resolve the destination and its format, and leave the rest
// to the driver.
#include "headrace/copy.h"

#include "copy/archive.h"
#include "copy/driver.h"
#include "engine/journal/start_decision.h"
#include "format/new_array.h"
#include "format/node.h"
#include "headrace/detail/parts.h"
#include "meaning/ome_version.h"
#include "node/array_state.h"
#include "node/overlap.h"
#include "node/parent_group.h"
#include "runtime/call_reservation.h"
#include "store/open_store.h"

namespace headrace {
namespace copying {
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

// The destination of a copy, and the options with the format filled in. Making one writes nothing.
// The source, the location and the call must outlive it.
class ResolvedTarget {
 public:
  ResolvedTarget(const CopySource& source, const Location& location, CopyOptions options,
                 Call& call)
      : source_(source), location_(location), options_(std::move(options)), call_(call) {
    if (options_.at) {
      open_existing_array();
      return;
    }
    refuse_inside_file(location, call);
    node_.store = open_store(location);
    options_.layout.format = format_for_ome_version(options_, node_.store->name());
    if (makes_archive(location, options_)) {
      options_ = with_archive_defaults(source, location, options_);
      return;
    }
    options_.layout.format =
        format_name(parent_group_.emplace(location, call).choose_format(options_.layout));
  }

  const std::shared_ptr<Store>& store() const { return node_.store; }
  const CopyOptions& options() const { return options_; }
  CopySpec describe() const { return copying::describe(source_, node_, options_, call_, parent_group_ && parent_group_->group_format()); }

  // Keeps `overwrite` from destroying the source.
  void protect_source() const {
    if (!options_.overwrite || options_.at) return;
    if (const auto* array = std::get_if<Array>(&source_))
      require_no_alias(array->location(), location_, call_);
    if (const auto* group = std::get_if<Group>(&source_))
      require_no_alias(group->location(), location_, call_);
  }

  // Makes the new array or group a member of the group above it, if there is one.
  void add_to_parent_group() const {
    if (!parent_group_) return;
    // Only the last part publishes anything.
    if (options_.part && find_node(*node_.store, call_) == NodeKind::none) return;
    parent_group_->add_member(choose_format(options_.layout.format, ""),
                              CallLimits(call_, "copy").sync(), call_);
  }

 private:
  void open_existing_array() {
    if (std::holds_alternative<Group>(source_) || options_.pyramid) {
      fail(ErrorKind::invalid_argument, "a copy at an offset writes one array, not {}",
           options_.pyramid ? "a pyramid" : "a group");
    }
    refuse_layout(options_.layout);
    node_ = require_array(location_, call_);
    require_writable_format(*node_.store, *node_.metadata);
  }

  const CopySource& source_;
  const Location& location_;
  CopyOptions options_;
  Call& call_;
  Node node_;                                // It has metadata only for a copy at an offset.
  std::optional<ParentGroup> parent_group_;  // Only for something new that is not an archive.
};

// Whether the unfinished copy here was begun by a release that wrote no checksums.
bool began_without_checksums(const Location& destination, Call& call) {
  const auto journal = read_journal(*open_store(destination), JournalName::for_new_array(), call);
  return journal && journal->version == 1;
}

// Resolves the destination and runs `attempt` on it, perhaps several times. It is repeated until
// its memory is reserved. It is also repeated without checksums if the destination holds an
// unfinished copy that was begun without them, so that this copy can resume.
void with_target(const CopySource& source, const Location& destination, CopyOptions options,
                 const RunOptions& run,
                 FunctionRef<void(const ResolvedTarget& target, Call& call)> attempt) {
  Call call(run);
  const auto once = [&] { attempt(ResolvedTarget(source, destination, options, call), call); };
  try {
    CallReservation::run(call, once);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::unfinished || options.at || !options.layout.checksum ||
        !began_without_checksums(destination, call)) {
      throw;
    }
    options.layout.checksum = false;
    CallReservation::run(call, once);
  }
}

}  // namespace
}  // namespace copying

Stats copy(const CopySource& source, const Location& destination, const CopyOptions& options,
           const RunOptions& run) {
  Stats stats;
  const auto attempt = [&](const copying::ResolvedTarget& target, Call& call) {
    target.protect_source();
    const copying::CopySpec spec = target.describe();
    stats = copying::run(spec, destination, target.store(), target.options(), call);
    stats.axes = spec.axes;
    target.add_to_parent_group();
  };
  copying::with_target(source, destination, options, run, attempt);
  return stats;
}

Plan plan(const CopySource& source, const Location& destination, const CopyOptions& options,
          const RunOptions& run) {
  Plan made;
  const auto attempt = [&](const copying::ResolvedTarget& target, Call& call) {
    made = copying::plan(target.describe(), destination, target.store(), target.options(), call);
  };
  copying::with_target(source, destination, options, run, attempt);
  return made;
}

Parts prepare_parts(const CopySource& source, const Location& destination,
                    const CopyOptions& options, const RunOptions& run) {
  Parts parts;
  const auto attempt = [&](const copying::ResolvedTarget& target, Call& call) {
    target.protect_source();
    parts = copying::prepare_parts(target.describe(), destination, target.store(), target.options(),
                                   call);
  };
  copying::with_target(source, destination, options, run, attempt);
  return parts;
}

}  // namespace headrace
