#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "base/fingerprint.h"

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

  static std::uint64_t key_of(const void* array, std::uint64_t chunk) {
    return fingerprint({}, fingerprint({}, reinterpret_cast<std::uintptr_t>(array)) + chunk);
  }

  std::array<std::atomic<std::uint64_t>, 1 << kSizeLog> keys_ = {};
};

}  // namespace headrace
