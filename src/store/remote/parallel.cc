#include "store/remote/parallel.h"

#include <atomic>
#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>
#include <utility>

#include "base/per_process.h"
#include "base/thread_pool.h"
#include "base/timing.h"

namespace headrace::remote {
namespace {

// Store::kTransportMemory allows for their requests.
constexpr int kMostAssistants = 12;

struct Assistants {
  std::atomic<int> count = 0;
};

// Outlives the loop, since an assistant may get its thread only after all is done.
struct Loop {
  Loop(std::size_t size, FunctionRef<void(std::size_t, Call&)> body, RunOptions options)
      : count(size), task(body), call(std::move(options)) {}

  // False if nothing is left.
  bool run_one() {
    std::unique_lock lock(mutex);
    if (next == count || failure) return false;
    const std::size_t index = next++;
    ++running;
    lock.unlock();
    guard([&] { task(index, call); });
    lock.lock();
    if (--running == 0) idle.notify_all();
    return true;
  }

  void guard(FunctionRef<void()> work) {
    try {
      work();
    } catch (...) {
      const std::scoped_lock lock(mutex);
      if (!failure) failure = std::current_exception();
      call.stop();
    }
  }

  bool ended() {
    std::unique_lock lock(mutex);
    if (!idle.wait_for(lock, std::chrono::milliseconds(20), [&] { return running == 0; })) {
      return false;
    }
    next = count;
    return true;
  }

  const std::size_t count;
  const FunctionRef<void(std::size_t, Call&)> task;
  Call call;
  std::mutex mutex;  // Guards all below.
  std::condition_variable idle;
  std::size_t next = 0;
  std::size_t running = 0;
  std::exception_ptr failure;
};

// The count is given back when the pool lets go of the task.
bool hire(const std::shared_ptr<Loop>& loop) {
  std::atomic<int>& count = per_process<Assistants>().count;
  const bool vacant = ++count <= kMostAssistants;
  const std::shared_ptr<std::atomic<int>> post(&count, [](std::atomic<int>* all) { --*all; });
  if (vacant) {
    io_pool().submit([loop, post] {
      while (loop->run_one()) {
      }
    });
  }
  return vacant;
}

}  // namespace

void for_each_in_parallel(std::size_t count, Call& call,
                          FunctionRef<void(std::size_t, Call&)> task) {
  call.check();
  RunOptions options;
  options.interrupted = [&] { return call.stopped(); };
  const auto loop = std::make_shared<Loop>(count, task, std::move(options));
  loop->call.timing().leave_uncounted();
  loop->guard([&] {
    // Assistants may come free at any time.
    std::size_t hired = 0;
    do {
      while (hired + 1 < count && hire(loop)) ++hired;
    } while (loop->run_one());
  });
  while (!loop->ended()) loop->guard([&] { loop->call.check(); });
  call.counters().retries += loop->call.counters().retries.get();
  if (const auto failure = std::exchange(loop->failure, nullptr)) std::rethrow_exception(failure);
}

}  // namespace headrace::remote
