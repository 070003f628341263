// The ways in which a user names many sources: lists in a file, and names with fields. No I/O.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "view/array_join.h"

namespace headrace {

// Returns the locations in a file with one on each line. It takes UTF-8, and UTF-16 with a
// byte-order mark. It leaves out blank lines, lines that start with '#', and quotes around a line.
// Throws ErrorKind::invalid_argument, with a message that does not name the file, if it is not
// text.
std::vector<std::string> parse_source_list(std::string_view text);

// Whether the location has a field such as {t}.
bool has_fields(std::string_view pattern);
// Returns the pattern with a * for each field.
std::string fields_as_wildcards(std::string_view pattern);

struct FieldGrid {
  std::vector<GridAxis> axes;      // One for each field, in the order of the pattern.
  std::vector<std::size_t> order;  // The indexes of the names on that grid, in C order.
  std::vector<std::string> warnings;
};
// Arranges the names that match by the values of their fields, which sort as numbers where they are
// numbers. Throws ErrorKind::invalid_argument for a gap, and ErrorKind::not_found if none matches.
// The messages start with the pattern, so it must hold no secret.
FieldGrid arrange_by_fields(std::string_view pattern, const std::vector<std::string>& names);

}  // namespace headrace
