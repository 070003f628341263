#include "loader/permutation.h"

#include <bit>
#include <numeric>
#include <utility>

namespace headrace::loading {
namespace {

// This increment and mix64() make up the SplitMix64 generator.
constexpr std::uint64_t kGoldenGamma = 0x9e3779b97f4a7c15;

std::uint64_t mix64(std::uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

std::uint64_t low_bits(std::uint64_t bits, int count) {
  return bits & ((std::uint64_t{1} << count) - 1);
}

}  // namespace

std::uint64_t derive_key(std::uint64_t key, std::uint64_t choice) {
  return mix64(mix64(key + kGoldenGamma) ^ choice);
}

void shuffle_numbers(std::span<std::int64_t> numbers, std::uint64_t key) {
  for (std::uint64_t left = numbers.size(); left > 1; --left) {
    // Rejecting the few smallest draws makes every remainder equally likely.
    const std::uint64_t too_small = (0 - left) % left;
    std::uint64_t draw = 0;
    do {
      draw = mix64(key += kGoldenGamma);
    } while (draw < too_small);
    std::swap(numbers[left - 1], numbers[draw % left]);
  }
}

Permutation::Permutation(std::int64_t size, std::uint64_t key)
    : size_(static_cast<std::uint64_t>(size)) {
  if (size > kMaxTableSize) {
    for (std::uint64_t& round_key : round_keys_) round_key = mix64(key += kGoldenGamma);
    return;
  }
  table_.resize(size_);
  std::iota(table_.begin(), table_.end(), 0);
  shuffle_numbers(table_, key);
}

std::int64_t Permutation::operator[](std::int64_t position) const {
  if (!table_.empty()) return table_[position];
  // A Feistel network permutes the numbers below the next power of two. A result that is too large
  // is permuted again until it is in range (cycle walking).
  const auto width = static_cast<int>(std::bit_width(size_ - 1));
  const int low_width = width / 2;
  auto number = static_cast<std::uint64_t>(position);
  do {
    std::uint64_t high = number >> low_width;
    std::uint64_t low = low_bits(number, low_width);
    for (std::size_t round = 0; round < round_keys_.size(); round += 2) {
      high = low_bits(high + mix64(low ^ round_keys_[round]), width - low_width);
      low = low_bits(low + mix64(high ^ round_keys_[round + 1]), low_width);
    }
    number = high << low_width | low;
  } while (number >= size_);
  return static_cast<std::int64_t>(number);
}

}  // namespace headrace::loading
