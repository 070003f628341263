#pragma once

#include <cstddef>

#include "base/call.h"
#include "base/function_ref.h"

namespace headrace::remote {

// Runs `task` for each number below `count`, on this thread and on a few of the I/O pool's, of
// which the whole process uses only so many. Tasks must use the Call that they are given: the first
// failure stops it, and is thrown once all have ended. Unlike for_each_at_once(), it never waits
// for a thread of the pool to come free, and a failure leaves `call` running, so it can be retried.
void for_each_in_parallel(std::size_t count, Call& call,
                          FunctionRef<void(std::size_t, Call&)> task);

}  // namespace headrace::remote
