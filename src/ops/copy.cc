#include "headrace/copy.h"

#include "base/reservation.h"
#include "format/new_array.h"
#include "format/node.h"
#include "headrace/detail/parts.h"
#include "ops/array_state.h"
#include "ops/copy_job.h"
#include "ops/dataset/dataset_copy.h"
#include "ops/group/ancestry.h"
#include "ops/overlap.h"
#include "store/open_store.h"

namespace headrace {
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

// Where a copy goes, and the options with their format settled.
class Arrival {
 public:
  Arrival(const CopySource& source, const Location& location, CopyOptions given, Call& call)
      : options(std::move(given)),
        makes_many(std::holds_alternative<Group>(source) || options.pyramid || options.part) {
    if (!options.at) {
      refuse_inside_file(location, call);
      node.store = open_store(location);
      options.layout.format =
          format_name(ancestry_.emplace(location, call).choose_format(options.layout));
      return;
    }
    if (std::holds_alternative<Group>(source) || options.pyramid) {
      fail(ErrorKind::invalid_argument, "a copy at an offset writes one array, not {}",
           options.pyramid ? "a pyramid" : "a group");
    }
    refuse_layout(options.layout);
    node = require_array(location, call);
    require_writable_format(*node.store, *node.metadata);
  }

  // Keeps `overwrite` from destroying the source.
  void protect(const CopySource& source, const Location& location, Call& call) const {
    if (!options.overwrite || options.at) return;
    if (const auto* array = std::get_if<Array>(&source))
      require_no_alias(array->location(), location, call);
    if (const auto* group = std::get_if<Group>(&source))
      require_no_alias(group->location(), location, call);
  }

  // Makes what is new a member of the group above it, if there is one.
  void settle(Call& call) const {
    if (!ancestry_ || (options.part && find_node(*node.store, call) == NodeKind::none)) return;
    ancestry_->adopt(choose_format(options.layout.format, ""), Ration(call, "copy").sync(), call);
  }

  CopyOptions options;
  const bool makes_many;
  Node node;

 private:
  std::optional<Ancestry> ancestry_;
};

using Attempt = FunctionRef<void(const Arrival& arrival, Call& call)>;

void run_copy_call(const CopySource& source, const Location& destination, CopyOptions options,
                   const RunOptions& run, Attempt attempt) {
  Call call(run);
  const auto once = [&] { attempt(Arrival(source, destination, options, call), call); };
  try {
    Reservation::run(call, once);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::unfinished || options.at || !options.layout.checksum ||
        !began_without_checksums(*open_store(destination), call)) {
      throw;
    }
    options.layout.checksum = false;
    Reservation::run(call, once);
  }
}

}  // namespace

Stats copy(const CopySource& source, const Location& destination, const CopyOptions& options,
           const RunOptions& run) {
  Stats stats;
  run_copy_call(source, destination, options, run, [&](const Arrival& arrival, Call& call) {
    const CopyOptions& settled = arrival.options;
    arrival.protect(source, destination, call);
    stats = arrival.makes_many ? copy_dataset(blueprint_for(source, arrival.node, settled, call),
                                              destination, settled, call, {}, arrival.node.store)
                               : CopyJob(source, destination, arrival.node, settled, call).run();
    arrival.settle(call);
  });
  return stats;
}

Plan plan(const CopySource& source, const Location& destination, const CopyOptions& options,
          const RunOptions& run) {
  Plan made;
  run_copy_call(source, destination, options, run, [&](const Arrival& arrival, Call& call) {
    const CopyOptions& settled = arrival.options;
    made = arrival.makes_many ? plan_dataset(blueprint_for(source, arrival.node, settled, call),
                                             destination, settled, call)
                              : CopyJob(source, destination, arrival.node, settled, call).plan();
  });
  return made;
}

Parts prepare_parts(const CopySource& source, const Location& destination,
                    const CopyOptions& options, const RunOptions& run) {
  Parts parts;
  run_copy_call(source, destination, options, run, [&](const Arrival& arrival, Call& call) {
    arrival.protect(source, destination, call);
    parts = prepare_dataset(blueprint_for(source, arrival.node, arrival.options, call), destination,
                            arrival.options, call);
  });
  return parts;
}

}  // namespace headrace
