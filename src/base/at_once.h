#pragma once

#include <cstddef>
#include <functional>

#include "base/call.h"
#include "base/function_ref.h"

namespace headrace {

// Runs `task` for each number below `count`, starting them in order, at most `width` at a time, on
// the I/O pool. Meanwhile this thread checks the call, and runs `tick` now and then. The first
// failure stops the call, and is thrown once all tasks have ended. With a width of one, or one
// task, they run on this thread.
void for_each_at_once(std::size_t count, std::size_t width, Call& call,
                      FunctionRef<void(std::size_t)> task, const std::function<void()>& tick = {});

}  // namespace headrace
