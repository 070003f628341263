#include "loader/permutation.h"

#include <bit>
#include <numeric>
#include <utility>

namespace headrace::loading {
namespace {

// These two make up SplitMix64.
constexpr std::uint64_t kGoldenStep = 0x9e3779b97f4a7c15;

std::uint64_t scrambled(std::uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

std::uint64_t low_bits(std::uint64_t bits, int count) {
  return bits & ((std::uint64_t{1} << count) - 1);
}

}  // namespace

std::uint64_t derive_key(std::uint64_t key, std::uint64_t choice) {
  return scrambled(scrambled(key + kGoldenStep) ^ choice);
}

void shuffle_numbers(std::span<std::int64_t> numbers, std::uint64_t key) {
  for (std::uint64_t left = numbers.size(); left > 1; --left) {
    // Without the smallest few draws, every remainder comes equally often.
    const std::uint64_t too_small = (0 - left) % left;
    std::uint64_t draw = 0;
    do {
      draw = scrambled(key += kGoldenStep);
    } while (draw < too_small);
    std::swap(numbers[left - 1], numbers[draw % left]);
  }
}

Permutation::Permutation(std::int64_t size, std::uint64_t key)
    : size_(static_cast<std::uint64_t>(size)) {
  if (size > kLongestKept) {
    for (std::uint64_t& round_key : round_keys_) round_key = scrambled(key += kGoldenStep);
    return;
  }
  kept_.resize(size_);
  std::iota(kept_.begin(), kept_.end(), 0);
  shuffle_numbers(kept_, key);
}

std::int64_t Permutation::operator[](std::int64_t position) const {
  if (!kept_.empty()) return kept_[position];
  // A Feistel network orders the numbers below the next power of two; those too large go round
  // again.
  const auto width = static_cast<int>(std::bit_width(size_ - 1));
  const int low_width = width / 2;
  auto number = static_cast<std::uint64_t>(position);
  do {
    std::uint64_t high = number >> low_width;
    std::uint64_t low = low_bits(number, low_width);
    for (std::size_t round = 0; round < round_keys_.size(); round += 2) {
      high = low_bits(high + scrambled(low ^ round_keys_[round]), width - low_width);
      low = low_bits(low + scrambled(high ^ round_keys_[round + 1]), low_width);
    }
    number = high << low_width | low;
  } while (number >= size_);
  return static_cast<std::int64_t>(number);
}

}  // namespace headrace::loading
