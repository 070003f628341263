#pragma once

#include <cstddef>

#include "base/function_ref.h"
#include "runtime/call.h"

namespace headrace::remote {

// A parallel for over the parts of one upload, or the keys of one deletion. It differs from the
// plain one in two ways. The whole process shares a few extra threads for it, so the memory of its
// requests is bounded however many uploads run. And each task gets a Call of its own to check, so
// that a failure stops the other tasks but leaves `call` running, for a retry.
void for_each_in_parallel(std::size_t count, Call& call,
                          FunctionRef<void(std::size_t, Call&)> task);

}  // namespace headrace::remote
