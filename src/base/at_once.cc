#include "base/at_once.h"

#include <algorithm>
#include <condition_variable>
#include <exception>
#include <mutex>

#include "base/budget.h"
#include "base/thread_pool.h"
#include "headrace/error.h"

namespace headrace {
namespace {

constexpr auto kAtOnceTick = std::chrono::milliseconds(20);

class Crew {
 public:
  Crew(std::size_t count, Call& call, FunctionRef<void(std::size_t)> task)
      : count_(count), call_(call), task_(task) {}

  void run(std::size_t width, FunctionRef<void()> tick) {
    std::unique_lock lock(mutex_);
    for (std::size_t hired = 0; hired < width && !failure_; ++hired) {
      try {
        job_pool().submit([this] { work(); });
        ++hands_;
      } catch (...) {
        // The threads that did start take all the tasks.
        if (hands_ == 0) note_failure();
        break;
      }
    }
    while (!idle_.wait_for(lock, kAtOnceTick, [&] { return hands_ == 0; })) {
      if (!failure_) unlocked(lock, tick);
    }
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  void work() {
    std::unique_lock lock(mutex_);
    while (next_ < count_ && !failure_) unlocked(lock, [&, index = next_++] { task_(index); });
    if (--hands_ == 0) idle_.notify_all();
  }

  void unlocked(std::unique_lock<std::mutex>& lock, FunctionRef<void()> step) {
    lock.unlock();
    try {
      step();
      lock.lock();
    } catch (...) {
      lock.lock();
      note_failure();
    }
  }

  // Needs mutex_. A failure stops the call first, so other tasks may report that stop before it.
  void note_failure() {
    bool interrupt = false;
    try {
      throw;
    } catch (const Error& error) {
      interrupt = error.kind() == ErrorKind::interrupted;
    } catch (...) {  // NOLINT(bugprone-empty-catch): it is kept below.
    }
    if (!failure_ || (only_interrupted_ && !interrupt)) {
      failure_ = std::current_exception();
      only_interrupted_ = interrupt;
    }
    call_.stop();
  }

  const std::size_t count_;
  Call& call_;
  const FunctionRef<void(std::size_t)> task_;

  std::mutex mutex_;  // Guards all below.
  std::condition_variable idle_;
  std::size_t next_ = 0;
  std::size_t hands_ = 0;
  std::exception_ptr failure_;
  bool only_interrupted_ = false;
};

}  // namespace

void for_each_at_once(std::size_t count, std::size_t width, Call& call,
                      FunctionRef<void(std::size_t)> task, const std::function<void()>& tick) {
  const auto attend = [&] {
    call.check();
    if (tick) tick();
  };
  if (std::min(count, width) > 1) {
    Crew(count, call, task).run(std::min(count, width), attend);
    return attend();
  }
  for (std::size_t index = 0; index < count; ++index) {
    task(index);
    attend();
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
