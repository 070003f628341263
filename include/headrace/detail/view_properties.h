// What the Python package needs to make a view again in another process.
#pragma once

#include <string>

#include "headrace/copy.h"

namespace headrace {

// How messages name it. The location of a view is only that of its first source.
std::string name_of(const ArrayOrGroup& node);
// Equal for views of the same sources that give the same values. Empty if it is not a view.
std::string view_identity(const ArrayOrGroup& node);

// Replaces patterns and lists by what they stand for, and makes every location absolute.
Sources expand_sources(const Sources& sources, const RunOptions& run);

// Returns the join that CopyOptions::concat or CopyOptions::stack asks for. A copy from it needs
// neither those nor `variables`, `exclude` and `series`, and needs `dims` as this leaves it.
ArrayOrGroup join_for_copy(const Sources& sources, CopyOptions& options, const RunOptions& run);

}  // namespace headrace
