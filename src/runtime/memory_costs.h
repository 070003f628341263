// What plans set aside for memory that no Buffer accounts for. The copy, the stream and the loader
// all plan with these. tests/python/test_memory.py checks the result against the resident size.
#pragma once

#include <cstdint>

#include "base/bytes.h"

namespace headrace {

// A worker's stack, and what its malloc arena keeps.
inline constexpr std::uint64_t kThreadMemory = 384 * kKiB;

// One request to a remote store that is in flight: its thread's stack, its connection and its
// transfer buffers.
inline constexpr std::uint64_t kRequestMemory = 288 * kKiB;

// Once for any number of remote stores: the libraries' code, the certificates, a page of a listing,
// and the few requests that large uploads add.
inline constexpr std::uint64_t kTransportMemory = 12 * kMiB;

// The part of a remote object that is held in memory while the object is written.
inline constexpr std::uint64_t kUploadSpoolMemory = 64 * kKiB;

// A job's own small objects: its metadata, its codec chains and its queues.
inline constexpr std::uint64_t kJobBookkeepingMemory = 256 * kKiB;

// The program's code and data that a command has yet to touch when it measures its resident size.
inline constexpr std::uint64_t kUntouchedCodeMemory = 4 * kMiB;

// The resident size differs by about this much from run to run. It is added to the least limit that
// an error names for a whole process, so that a second run under that limit works.
inline constexpr std::uint64_t kResidentSizeJitter = 1 * kMiB;

// What one object holds while it waits for its commit.
constexpr std::uint64_t commit_memory(bool remote) {
  return remote ? kRequestMemory + kUploadSpoolMemory : kKiB;
}

}  // namespace headrace
