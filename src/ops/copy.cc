#include "headrace/copy.h"

#include "format/new_array.h"
#include "format/node.h"
#include "headrace/detail/parts.h"
#include "ops/array_state.h"
#include "ops/copy_job.h"
#include "ops/dataset/dataset_copy.h"
#include "ops/group/ancestry.h"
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

}  // namespace

Stats copy(const CopySource& source, const Location& destination, const CopyOptions& options,
           const RunOptions& run) {
  Call call(run);
  const Arrival arrival(source, destination, options, call);
  const CopyOptions& settled = arrival.options;
  const Stats stats = arrival.makes_many
                          ? copy_dataset(blueprint_for(source, arrival.node, settled, call),
                                         destination, settled, call, {}, arrival.node.store)
                          : CopyJob(source, destination, arrival.node, settled, call).run();
  arrival.settle(call);
  return stats;
}

Plan plan(const CopySource& source, const Location& destination, const CopyOptions& options,
          const RunOptions& run) {
  Call call(run);
  const Arrival arrival(source, destination, options, call);
  const CopyOptions& settled = arrival.options;
  return arrival.makes_many ? plan_dataset(blueprint_for(source, arrival.node, settled, call),
                                           destination, settled, call)
                            : CopyJob(source, destination, arrival.node, settled, call).plan();
}

Parts prepare_parts(const CopySource& source, const Location& destination,
                    const CopyOptions& options, const RunOptions& run) {
  Call call(run);
  const Arrival arrival(source, destination, options, call);
  return prepare_dataset(blueprint_for(source, arrival.node, arrival.options, call), destination,
                         arrival.options, call);
}

}  // namespace headrace
