#pragma once

#include "meaning/meaning.h"
#include "runtime/call.h"

namespace headrace {

// Throws ErrorKind::invalid_argument if stored values of `source` would mean something else in
// `target`: under another packing, unit, time origin or missing value. A source that says nothing
// of those is taken to hold what the target stores. The names are for the message.
void require_same_encoding(const Meaning& source, const Meaning& target, const DataType& type,
                           const std::string& source_name, const std::string& target_name);

}  // namespace headrace
