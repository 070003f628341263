#include "store/net/fork_safety.h"

#include <thread>

#include "base/per_process.h"

namespace headrace::net {
namespace {

// Both sides poll, because a mutex or a condition variable would itself be unsafe across the fork.
constexpr auto kPause = std::chrono::microseconds(200);

constinit std::atomic<int> threads_inside = 0;
constinit std::atomic<int> forks_waiting = 0;
constinit std::atomic<bool> handlers_set = false;
constinit thread_local int depth = 0;

void before_fork() {
  ++forks_waiting;
  while (threads_inside > 0) std::this_thread::sleep_for(kPause);
}

void after_fork_in_child() {
  forks_waiting = 0;
  threads_inside = 0;
}

struct ThisProcess {};

}  // namespace

NoFork::NoFork() {
  if (depth++ > 0) return;
  if (!handlers_set && !handlers_set.exchange(true)) {
    os::at_fork(before_fork, [] { --forks_waiting; }, after_fork_in_child);
  }
  // Enter first and check second, while before_fork() does the reverse, so one sees the other.
  ++threads_inside;
  while (forks_waiting > 0) {
    --threads_inside;
    while (forks_waiting > 0) std::this_thread::sleep_for(kPause);
    ++threads_inside;
  }
}

NoFork::~NoFork() {
  if (--depth == 0) --threads_inside;
}

bool ForkSafeMutex::try_lock() {
  // The parent's instance is never freed, so a child's has another address.
  const void* const self = &per_process<ThisProcess>();
  return holder_.exchange(self) != self;
}

std::unique_lock<ForkSafeMutex> ForkSafeMutex::take(Call& call) {
  while (!try_lock()) call.sleep(std::chrono::milliseconds(5));
  return {*this, std::adopt_lock};
}

}  // namespace headrace::net
