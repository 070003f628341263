#include "base/checksum.h"

#include <isa-l/crc.h>
#include <libdeflate.h>

#include <algorithm>
#include <array>
#include <bit>

namespace headrace {

std::uint32_t crc32c(Bytes data, std::uint32_t before) {
  std::uint32_t state = ~before;
  while (!data.empty()) {
    const std::size_t size = std::min(data.size(), kGiB);
    auto* const bytes = reinterpret_cast<unsigned char*>(const_cast<std::byte*>(data.data()));
    state = crc32_iscsi(bytes, static_cast<int>(size), state);
    data = data.subspan(size);
  }
  return ~state;
}

std::uint32_t crc32(Bytes data, std::uint32_t before) {
  return data.empty() ? before : libdeflate_crc32(before, data.data(), data.size());
}

std::uint32_t adler32(Bytes data) { return libdeflate_adler32(1, data.data(), data.size()); }

std::uint32_t fletcher32(Bytes data) {
  // Each column of words is summed separately, which vectorises. No sum overflows within kMaxRows.
  constexpr std::size_t kColumns = 32;
  constexpr std::size_t kRowSize = 2 * kColumns;
  constexpr std::size_t kMaxRows = 256;
  const auto fold = [](std::uint64_t sum) { return sum == 0 ? 0 : (sum - 1) % 0xffff + 1; };
  std::uint64_t low = 0;
  std::uint64_t high = 0;
  while (data.size() >= kRowSize) {
    const std::size_t rows = std::min(data.size() / kRowSize, kMaxRows);
    std::array<std::uint32_t, kColumns> sums{};
    std::array<std::uint32_t, kColumns> sums_of_sums{};
    for (const std::byte* row = data.data(); row != data.data() + rows * kRowSize;
         row += kRowSize) {
      for (std::size_t k = 0; k < kColumns; ++k) {
        const auto word = load<std::uint16_t>(row + 2 * k);
        sums[k] += static_cast<std::uint16_t>(word << 8 | word >> 8);
        sums_of_sums[k] += sums[k];
      }
    }
    high += rows * kColumns * low;
    for (std::size_t k = 0; k < kColumns; ++k) {
      low += sums[k];
      high += kColumns * sums_of_sums[k] - k * sums[k];
    }
    low = fold(low);
    high = fold(high);
    data = data.subspan(rows * kRowSize);
  }
  for (std::size_t at = 0; at < data.size(); at += 2) {
    low += std::to_integer<std::uint64_t>(data[at]) << 8;
    if (at + 1 < data.size()) low += std::to_integer<std::uint64_t>(data[at + 1]);
    high += low;
  }
  return static_cast<std::uint32_t>(fold(high) << 16 | fold(low));
}

std::uint32_t lookup3(Bytes data, std::uint32_t seed) {
  constexpr std::size_t kRound = 3 * sizeof(std::uint32_t);
  std::uint32_t a = 0xdeadbeef + static_cast<std::uint32_t>(data.size()) + seed;
  std::uint32_t b = a;
  std::uint32_t c = a;
  if (data.empty()) return c;
  const auto absorb = [&](const std::byte* words) {
    a += load<std::uint32_t>(words);
    b += load<std::uint32_t>(words + 4);
    c += load<std::uint32_t>(words + 8);
  };
  const auto mix = [](std::uint32_t& x, std::uint32_t y, std::uint32_t& z, int turn) {
    x = (x - z) ^ std::rotl(z, turn);
    z += y;
  };
  for (; data.size() > kRound; data = data.subspan(kRound)) {
    absorb(data.data());
    mix(a, b, c, 4);
    mix(b, c, a, 6);
    mix(c, a, b, 8);
    mix(a, b, c, 16);
    mix(b, c, a, 19);
    mix(c, a, b, 4);
  }
  std::array<std::byte, kRound> last{};
  std::ranges::copy(data, last.begin());
  absorb(last.data());
  const auto finish = [](std::uint32_t& x, std::uint32_t y, int turn) {
    x = (x ^ y) - std::rotl(y, turn);
  };
  finish(c, b, 14);
  finish(a, c, 11);
  finish(b, a, 25);
  finish(c, b, 16);
  finish(a, c, 4);
  finish(b, a, 14);
  finish(c, b, 24);
  return c;
}

std::uint32_t xxhash32(Bytes data, std::uint32_t seed) {
  constexpr std::array<std::uint32_t, 5> kPrime = {0x9e3779b1, 0x85ebca77, 0xc2b2ae3d, 0x27d4eb2f,
                                                   0x165667b1};
  const std::byte* at = data.data();
  const std::byte* const end = at + data.size();
  std::uint32_t hash = seed + kPrime[4];
  if (end - at >= 16) {
    std::uint32_t a = seed + kPrime[0] + kPrime[1];
    std::uint32_t b = seed + kPrime[1];
    std::uint32_t c = seed;
    std::uint32_t d = seed - kPrime[0];
    const auto absorb = [&](std::uint32_t lane, const std::byte* word) {
      return std::rotl(lane + load<std::uint32_t>(word) * kPrime[1], 13) * kPrime[0];
    };
    for (; end - at >= 16; at += 16) {
      a = absorb(a, at);
      b = absorb(b, at + 4);
      c = absorb(c, at + 8);
      d = absorb(d, at + 12);
    }
    hash = std::rotl(a, 1) + std::rotl(b, 7) + std::rotl(c, 12) + std::rotl(d, 18);
  }
  hash += static_cast<std::uint32_t>(data.size());
  for (; end - at >= 4; at += 4) {
    hash = std::rotl(hash + load<std::uint32_t>(at) * kPrime[2], 17) * kPrime[3];
  }
  for (; at != end; ++at) {
    hash = std::rotl(hash + std::to_integer<std::uint32_t>(*at) * kPrime[4], 11) * kPrime[0];
  }
  hash = (hash ^ hash >> 15) * kPrime[1];
  hash = (hash ^ hash >> 13) * kPrime[2];
  return hash ^ hash >> 16;
}

}  // namespace headrace
