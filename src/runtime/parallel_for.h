#pragma once

#include <cstddef>
#include <functional>

#include "base/function_ref.h"
#include "runtime/call.h"

namespace headrace {

// Runs `task` for each number below `count`, starting them in order, at most `width` at a time, on
// the job pool. Meanwhile this thread checks the call, and runs `tick` now and then. The first
// failure stops the call, and is thrown once all tasks have ended. With a width of one, with one
// task, or if no thread can be started, the tasks run on this thread.
void parallel_for(std::size_t count, std::size_t width, Call& call,
                  FunctionRef<void(std::size_t)> task, const std::function<void()>& tick = {});

// The memory for threads that no plan counts, such as those that open many arrays side by side.
// It takes only what the call's budget has free, and at most a quarter of `limit`, so it never
// waits. One thread needs no memory from here.
class ExtraThreads {
 public:
  // Asks for up to `width` threads in all, of which each takes `each` bytes.
  ExtraThreads(std::size_t width, std::uint64_t each, std::uint64_t limit, Call& call);
  ExtraThreads(const ExtraThreads&) = delete;
  ExtraThreads& operator=(const ExtraThreads&) = delete;
  ~ExtraThreads();

  // How many threads were granted, to pass to parallel_for().
  std::size_t width() const { return count_ + 1; }
  std::uint64_t memory() const { return count_ * each_; }

 private:
  Budget& budget_;
  const std::uint64_t each_;
  std::size_t count_ = 0;
};

}  // namespace headrace
