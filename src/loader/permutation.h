// The loader's random numbers. The results are promised to be the same on every machine and in
// every version, so nothing here may change them, and no generator comes from the standard library.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

namespace headrace::loading {

// Derives an independent key from `key` for each value of `choice`, such as an epoch's number.
std::uint64_t derive_key(std::uint64_t key, std::uint64_t choice);

// A number in [0, 1) from a key's upper bits.
inline double to_fraction(std::uint64_t key) { return static_cast<double>(key >> 11) * 0x1p-53; }

// A Fisher-Yates shuffle: every order is equally likely.
void shuffle_numbers(std::span<std::int64_t> numbers, std::uint64_t key);

// A random permutation of the numbers below `size`, with random access. A short one is a shuffled
// table. A long one is computed by a block cipher, and takes no memory.
class Permutation {
 public:
  // Bounds the table at 512 KiB. The order depends on it, so it must never change.
  static constexpr std::int64_t kMaxTableSize = 1 << 16;

  Permutation(std::int64_t size, std::uint64_t key);

  std::int64_t operator[](std::int64_t position) const;

 private:
  std::uint64_t size_;
  std::vector<std::int64_t> table_;
  std::array<std::uint64_t, 10> round_keys_ = {};
};

}  // namespace headrace::loading
