#include "runtime/parallel_for.h"

#include <algorithm>

#include "runtime/budget.h"
#include "runtime/worker_group.h"

namespace headrace {

namespace {

// Returns false, having run nothing, if no thread can be started.
bool run_on_workers(std::size_t count, int workers, Call& call, FunctionRef<void(std::size_t)> task,
                    FunctionRef<void()> poll) {
  std::size_t next = 0;
  const auto run_next = [&](Lock& lock, int /*worker*/) {
    if (next == count) return false;
    const std::size_t index = next++;
    const ScopedUnlock unlocked(lock);
    task(index);
    return true;
  };
  WorkerGroup group({.pool = job_pool(), .max_workers = workers}, call, run_next);
  Lock lock = group.lock();
  int started = 0;
  while (started < workers && group.try_start_worker()) ++started;
  group.join(lock, poll);
  return started > 0;
}

}  // namespace

void parallel_for(std::size_t count, std::size_t width, Call& call,
                  FunctionRef<void(std::size_t)> task, const std::function<void()>& tick) {
  const auto poll = [&] {
    call.check();
    if (tick) tick();
  };
  const auto workers = static_cast<int>(std::min(count, width));
  if (workers > 1 && run_on_workers(count, workers, call, task, poll)) return poll();
  for (std::size_t index = 0; index < count; ++index) {
    task(index);
    poll();
  }
}

ExtraThreads::ExtraThreads(std::size_t width, std::uint64_t each, std::uint64_t limit, Call& call)
    : budget_(call.budget()), each_(each) {
  const std::uint64_t cap = call.shares_limit() ? limit : limit / 4;
  const std::uint64_t free = budget_.available(cap);
  const std::uint64_t most = call.shares_limit() ? std::min(free / 2, limit / 4) : free;
  const std::size_t count =
      std::min<std::uint64_t>(std::max<std::size_t>(width, 1) - 1, most / each);
  if (count > 0 && budget_.try_take(count * each, cap)) count_ = count;
}

ExtraThreads::~ExtraThreads() {
  if (count_ > 0) budget_.give_back(count_ * each_);
}

}  // namespace headrace
