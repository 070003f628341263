// The wildcards *, **, ? and [...].
#pragma once

#include <string_view>

#include "base/function_ref.h"
#include "headrace/location.h"
#include "runtime/call.h"

namespace headrace {

// Whether one part of a path matches. A leading dot matches only itself.
bool glob_matches(std::string_view pattern, std::string_view name);

// As Loader::glob(): expands a path or a URL by listing the store.
void for_each_match(const Location& pattern, Call& call, FunctionRef<void(const Location&)> visit);

}  // namespace headrace
