// A process-wide LRU cache of work that has been done for entries that are read in parts. A reader
// opens such an entry again for each of its chunks, and would otherwise inflate it each time. When
// a call ends, only a few large scratch copies stay cached. A forked child starts with none.
#pragma once

#include <atomic>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>

#include "base/os/os.h"
#include "format/zip/crc_accumulator.h"
#include "format/zip/records.h"

namespace headrace::zip {

// A compressed entry up to this size may be inflated into memory.
inline constexpr std::size_t kMaxInMemorySize = 2 * kMiB;

// What all readers of one entry share.
struct EntryState {
  explicit EntryState(std::uint64_t inflated_size) : size(inflated_size) {}

  const std::uint64_t size;
  CrcAccumulator crc;  // For a stored entry; the rest is for a compressed one.
  std::atomic<bool> inflated_before = false;
  std::timed_mutex mutex;        // Guards the next two until `copied` is set.
  std::optional<os::File> copy;  // The inflated bytes, in the scratch folder.
  std::exception_ptr damage;     // The error that inflating the entry ended with.
  std::atomic<bool> copied = false;
};

// Finds or makes the state. The addresses of `archive` and `info` are the key.
std::shared_ptr<EntryState> cached_entry_state(const void* archive, const EntryInfo& info,
                                               Call& call);
// An archive calls this as it is destroyed, since its address may be used again.
void forget_entry_states(const void* archive);

}  // namespace headrace::zip
