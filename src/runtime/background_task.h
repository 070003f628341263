#pragma once

#include <functional>

#include "runtime/worker_group.h"

namespace headrace {

// One function that runs on a pool while this thread does something else.
class BackgroundTask {
 public:
  // `call` is the one that `work` checks. It is stopped if the task is abandoned.
  BackgroundTask(ThreadPool& pool, Call& call, std::function<void()> work);
  BackgroundTask(const BackgroundTask&) = delete;
  BackgroundTask& operator=(const BackgroundTask&) = delete;
  // Abandons the task if it is still running, and waits for its end.
  ~BackgroundTask();

  // Waits for the end of the task, and returns what it threw, or null. Throws if `waiter` is
  // interrupted first.
  std::exception_ptr wait(Call& waiter);

 private:
  Call& call_;
  WorkerGroup group_;
};

}  // namespace headrace
