#pragma once

#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>

namespace headrace {

// Runs tasks in the order of submission. It starts a thread only when none is idle, and a thread
// ends after a while without work. Thread-safe.
class ThreadPool {
 public:
  // A pool of this size queues no task: submit() throws if it cannot start a thread for it.
  static constexpr std::size_t kUnbounded = SIZE_MAX;

  explicit ThreadPool(std::size_t size) : size_(size) {}

  // Never lowers the size. Queued tasks get the new threads.
  void grow_to(std::size_t size);
  // The task must not throw.
  void submit(std::function<void()> task);
  // Whether tasks are waiting for a thread. A long task should then yield its own.
  bool has_queued_tasks();

 private:
  // Needs mutex_.
  void start_threads_for(std::size_t tasks);
  void work();

  std::mutex mutex_;  // Guards all below.
  std::condition_variable wake_;
  std::deque<std::function<void()>> tasks_;
  std::size_t size_;
  std::size_t threads_ = 0;
  std::size_t busy_ = 0;
};

// A task may wait only for tasks of a pool that is declared after its own, or for tasks of
// job_pool(), which never queues. Then no pool can fill up with tasks that wait for its queue.

// For tasks that run a job, or that otherwise wait for other tasks. It is unbounded.
ThreadPool& job_pool();
// For work that keeps a core busy. Its size is the largest thread count that a call has asked for.
ThreadPool& cpu_pool();
// For work that mostly waits. Callers bound what they submit.
ThreadPool& io_pool();

}  // namespace headrace
