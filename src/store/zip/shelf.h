// What is remembered of the entries that were last read in part, so that opening one again for each
// of its chunks repeats no work. The process has one shelf, which a forked child starts anew. When
// a call ends, only a few large copies stay on it.
#pragma once

#include <atomic>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>

#include "base/os.h"
#include "store/zip/records.h"
#include "store/zip/tally.h"

namespace headrace::zip {

// A compressed entry up to this size may be inflated into memory.
inline constexpr std::size_t kLargestHeld = 2 * kMiB;

struct Visited {
  Tally tally;  // For a stored entry; the rest is for a compressed one.
  std::atomic<bool> inflated_before = false;
  std::timed_mutex mutex;  // Guards these two until `copied` is set.
  std::optional<os::File> copy;
  std::exception_ptr damage;
  std::atomic<bool> copied = false;
};

// `archive` and `place` stand for themselves by their addresses.
std::shared_ptr<Visited> from_shelf(const void* archive, const Place& place, Call& call);
void clear_shelf(const void* archive);

}  // namespace headrace::zip
