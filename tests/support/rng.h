#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <random>
#include <vector>

namespace headrace {

// A seeded random generator whose results are the same with every standard library.
class Rng {
 public:
  explicit Rng(std::uint64_t seed) : engine_(seed) {}

  // Both ends included.
  std::int64_t between(std::int64_t min, std::int64_t max) {
    return min + static_cast<std::int64_t>(engine_() % static_cast<std::uint64_t>(max - min + 1));
  }
  bool one_in(std::int64_t count) { return between(1, count) == 1; }
  template <typename T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }
  // Random bytes up to `max`. A small `max` makes them compressible.
  std::vector<std::byte> bytes(std::size_t size, unsigned max = 255) {
    std::vector<std::byte> result(size);
    std::uint64_t bits = 0;
    for (std::size_t i = 0; i < size; ++i, bits >>= 8) {
      if (i % 8 == 0) bits = engine_();
      result[i] = static_cast<std::byte>((bits & 0xff) % (max + 1));
    }
    return result;
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace headrace
