#pragma once

#include <array>
#include <atomic>
#include <cstdint>

namespace headrace {

// The chunks that were lately read ahead whole, so that the other tiles that touch them need not
// do it again. It is a direct-mapped table, and so forgets them at random. Thread-safe.
class RecentChunks {
 public:
  // `array` tells apart the arrays of a view, and `chunk` is a number within that array.
  bool contains(const void* array, std::uint64_t chunk) const {
    const std::uint64_t key = key_of(array, chunk);
    return keys_[key >> (64 - kSizeLog)] == key;
  }
  void insert(const void* array, std::uint64_t chunk) {
    const std::uint64_t key = key_of(array, chunk);
    keys_[key >> (64 - kSizeLog)] = key;
  }

 private:
  static constexpr int kSizeLog = 12;

  // Fibonacci hashing. Zero is an empty place.
  static std::uint64_t key_of(const void* array, std::uint64_t chunk) {
    constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
    return (reinterpret_cast<std::uintptr_t>(array) * kGoldenRatio + chunk + 1) * kGoldenRatio;
  }

  std::array<std::atomic<std::uint64_t>, 1 << kSizeLog> keys_ = {};
};

}  // namespace headrace
