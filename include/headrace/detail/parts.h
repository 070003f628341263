// For front ends that split a copy into parts and hand those to other processes.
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

// Chooses the number of parts from the job alone, and prepares the destination. Call it before any
// part starts, with no part in `options`. Parts also work without it, but this is the only way to
// overwrite their destination.
Parts prepare_parts(const CopySource& source, const Location& destination,
                    const CopyOptions& options = {}, const RunOptions& run = {});

}  // namespace headrace
