// The randomness of a loader. Its results are promised to stay the same on every machine and in
// every version, so none of it comes from the standard library.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

namespace headrace::loading {

// The key of one of the many independent choices that follow from `key`.
std::uint64_t derive_key(std::uint64_t key, std::uint64_t choice);

// Every order is equally likely.
void shuffle_numbers(std::span<std::int64_t> numbers, std::uint64_t key);

// A random order of the numbers below `size`. A short one is shuffled and kept. A long one is a
// block cipher on the numbers, which takes no memory.
class Permutation {
 public:
  static constexpr std::int64_t kMaxTableSize = 1 << 16;

  Permutation(std::int64_t size, std::uint64_t key);

  std::int64_t operator[](std::int64_t position) const;

 private:
  std::uint64_t size_;
  std::vector<std::int64_t> table_;
  std::array<std::uint64_t, 10> round_keys_ = {};
};

}  // namespace headrace::loading
