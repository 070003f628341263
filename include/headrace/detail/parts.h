#pragma once

#include <cstdint>
#include <string_view>

#include "headrace/copy.h"

namespace headrace {

// Reads "3/16". Whether the numbers are in range is checked by the copy.
Part parse_part(std::string_view text);

struct Parts {
  std::int64_t count = 0;
  std::uint64_t bytes = 0;  // Of the values that they copy together.
};

// For whoever hands out the parts of a copy, before any starts; `options` has no part. It chooses
// their number from the job alone, and readies the destination. Parts do without it, but only here
// can that be overwritten.
Parts prepare_parts(const CopySource& source, const Location& destination,
                    const CopyOptions& options = {}, const RunOptions& run = {});

}  // namespace headrace
