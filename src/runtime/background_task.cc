#include "runtime/background_task.h"

#include <utility>

namespace headrace {

BackgroundTask::BackgroundTask(ThreadPool& pool, Call& call, std::function<void()> work)
    : call_(call),
      group_({.pool = pool, .max_workers = 0, .error_stops_call = false}, call, nullptr) {
  const Lock lock = group_.lock();
  group_.start_task(pool, std::move(work));
}

BackgroundTask::~BackgroundTask() {
  const Lock lock = group_.lock();
  if (!group_.idle()) call_.stop();
}

std::exception_ptr BackgroundTask::wait(Call& waiter) {
  Lock lock = group_.lock();
  wait_until(lock, group_.changed(), [&] { return group_.idle(); }, waiter);
  return group_.take_error();
}

}  // namespace headrace
