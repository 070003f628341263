#pragma once

#include <gtest/gtest.h>

#include <chrono>
#include <cstdlib>
#include <functional>
#include <future>
#include <vector>

namespace headrace {

// Runs body(0) to body(count - 1), each on a thread of its own, and rethrows what they throw. A
// thread that hangs cannot be joined, so the process then fails after five minutes.
inline void run_on_threads(int count, const std::function<void(int thread)>& body) {
  std::vector<std::future<void>> threads;
  threads.reserve(count);
  for (int thread = 0; thread < count; ++thread) {
    threads.push_back(std::async(std::launch::async, body, thread));
  }
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(5);
  for (const auto& thread : threads) {
    if (thread.wait_until(deadline) == std::future_status::ready) continue;
    ADD_FAILURE() << "a thread hangs";
    std::abort();
  }
  for (auto& thread : threads) thread.get();
}

}  // namespace headrace
