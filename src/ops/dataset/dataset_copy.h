#pragma once

#include <functional>

#include "base/call.h"
#include "format/open_node.h"
#include "headrace/copy.h"
#include "headrace/detail/parts.h"
#include "ops/design/blueprint.h"

namespace headrace {

// May change an array's attributes, on any thread, once its values are in place.
using Amend = std::function<void(const NewArray& array, Metadata& metadata)>;

// As design_copy(), and also for one array without a pyramid. With an offset, `destination` has
// metadata.
Blueprint blueprint_for(const CopySource& source, const Node& destination,
                        const CopyOptions& options, Call& call);

// Makes all that the blueprint describes, as one job with one budget and one journal. Of `options`,
// only at, overwrite, verify and part count. A job is the same, and resumes, while its arrays and
// files are; its documents and attributes may differ from run to run.
Stats copy_dataset(const Blueprint& blueprint, const Location& destination,
                   const CopyOptions& options, Call& call, const Amend& amend = {},
                   std::shared_ptr<Store> store = {});
Plan plan_dataset(const Blueprint& blueprint, const Location& destination,
                  const CopyOptions& options, Call& call);
// As prepare_parts().
Parts prepare_dataset(const Blueprint& blueprint, const Location& destination,
                      const CopyOptions& options, Call& call);

}  // namespace headrace
