#include "runtime/thread_pool.h"

#include <algorithm>
#include <chrono>
#include <system_error>
#include <thread>

#include "base/fail.h"
#include "base/per_process.h"

namespace headrace {
namespace {

// Long enough that a series of calls reuses its threads, after which an idle process has none.
constexpr auto kIdleTimeout = std::chrono::seconds(10);

struct Pools {
  ThreadPool job{ThreadPool::kUnbounded};
  ThreadPool cpu{1};
  // Several jobs may each have 256 requests in flight. Threads start only on demand.
  ThreadPool io{1024};
};

}  // namespace

void ThreadPool::grow_to(std::size_t size) {
  const std::scoped_lock lock(mutex_);
  size_ = std::max(size_, size);
  // The running tasks may be waiting for those that are queued.
  start_threads_for(tasks_.size());
}

void ThreadPool::start_threads_for(std::size_t tasks) {
  try {
    for (; busy_ + tasks > threads_ && threads_ < size_; ++threads_)
      std::thread([this] { work(); }).detach();
  } catch (const std::system_error& error) {
    if (threads_ == 0 || size_ == kUnbounded)
      fail(ErrorKind::io, "cannot start a thread: {}", error.what());
  }
}

void ThreadPool::submit(std::function<void()> task) {
  const std::scoped_lock lock(mutex_);
  start_threads_for(tasks_.size() + 1);
  tasks_.push_back(std::move(task));
  wake_.notify_one();
}

bool ThreadPool::has_queued_tasks() {
  const std::scoped_lock lock(mutex_);
  return busy_ + tasks_.size() > threads_;
}

void ThreadPool::work() {
  std::unique_lock lock(mutex_);
  while (wake_.wait_for(lock, kIdleTimeout, [this] { return !tasks_.empty(); })) {
    std::function<void()> task = std::move(tasks_.front());
    tasks_.pop_front();
    ++busy_;
    lock.unlock();
    task();
    task = nullptr;
    lock.lock();
    --busy_;
  }
  --threads_;
}

ThreadPool& job_pool() { return per_process<Pools>().job; }
ThreadPool& cpu_pool() { return per_process<Pools>().cpu; }
ThreadPool& io_pool() { return per_process<Pools>().io; }

}  // namespace headrace
