#pragma once

#include <cstdint>
#include <string>

#include "headrace/info.h"

namespace headrace {

// Of the values in memory.
std::uint64_t size_of(const Array& array);

struct GroupTotals {
  std::uint64_t arrays = 0;
  std::uint64_t groups = 0;
  std::uint64_t size = 0;  // At most 2^64 - 1.
};
GroupTotals totals_of(const Info& group);

// A group's members and side files as an indented table. Each line starts with a line break, and
// is safe on a terminal.
std::string tree_text(const Info& group);

}  // namespace headrace
