#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>

namespace headrace {

// Tells from their durations whether reads of files miss the page cache. No system call says so on
// every file system. A wrong verdict costs only some speed. Thread-safe.
class CacheMissDetector {
 public:
  void note_read(std::size_t bytes, std::chrono::nanoseconds duration) {
    const int score = score_.load(std::memory_order_relaxed);
    if (score >= kThreshold) return;
    const bool missed =
        duration > kMissLatency + std::chrono::nanoseconds(bytes / kBytesPerNanosecond);
    if (missed || score > 0)
      score_.store(score + (missed ? kMissScore : -1), std::memory_order_relaxed);
  }
  // Counting then stops, since reads that are made ahead of time hide the misses.
  bool detected() const { return score_.load(std::memory_order_relaxed) >= kThreshold; }

 private:
  // The page cache is faster than these, and a read from a disk takes longer.
  static constexpr std::chrono::microseconds kMissLatency{40};
  static constexpr std::size_t kBytesPerNanosecond = 4;
  // Each hit takes one point off, so it takes eight misses, at a rate of over one in five.
  static constexpr int kMissScore = 4;
  static constexpr int kThreshold = 8 * kMissScore;

  std::atomic<int> score_ = 0;
};

}  // namespace headrace
