// Works out how a source goes into an existing array or dataset: at an offset by name, or at its
// end. Nothing here writes.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "headrace/copy.h"
#include "runtime/call.h"

namespace headrace {

struct ArrayUpdate {
  std::string path;  // Below the destination. Empty if that is the array itself.
  Array source;      // In the type and the encoding of `target`.
  Array target;
  Shape at;
  Shape shape;  // Of the target, afterwards.
};

struct Update {
  std::vector<ArrayUpdate> arrays;  // An index coordinate comes after all others.
  // What the journal keeps. For an append, that is the length of each array before it.
  Shape offsets;
};

// Follows CopyOptions::append or else CopyOptions::at_by_name, and throws unless the source fits.
// `unfinished` are the offsets of an append that did not finish, and may have grown some arrays.
Update plan_update(const ArrayOrGroup& source, const ArrayOrGroup& destination,
                   const CopyOptions& options, const Shape& unfinished, Call& call);

}  // namespace headrace
