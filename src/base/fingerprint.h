#pragma once

#include <cstdint>
#include <string_view>

namespace headrace {

// A 64-bit hash that is not cryptographic: FNV-1a, then SplitMix64's finaliser so that sums of
// hashes mix well. Journals store the result, so it must never change.
constexpr std::uint64_t fingerprint(std::string_view text, std::uint64_t seed = 0) {
  std::uint64_t hash = 0xcbf29ce484222325 ^ seed;
  for (const char letter : text) hash = (hash ^ static_cast<unsigned char>(letter)) * 0x100000001b3;
  hash = (hash ^ (hash >> 30)) * 0xbf58476d1ce4e5b9;
  hash = (hash ^ (hash >> 27)) * 0x94d049bb133111eb;
  return hash ^ (hash >> 31);
}

}  // namespace headrace
