#include "store/retry_on_conflict.h"

#include <algorithm>

#include "base/fail.h"
#include "base/os/os.h"

namespace headrace {
namespace {

// In a bucket, this many pauses take about two minutes. A writer that has not won by then is
// starved.
constexpr int kMaxConflicts = 200;
// The backoff starts at about the time that one commit takes.
constexpr std::uint64_t kLocalBackoffMicroseconds = 100;
constexpr std::uint64_t kRemoteBackoffMicroseconds = 20'000;
// This makes the longest remote pause little more than a second.
constexpr int kMaxDoublings = 6;

}  // namespace

void retry_on_conflict(const Store& store, std::string_view key, Call& call,
                       FunctionRef<bool()> attempt, Contender contender) {
  const bool gives_up = store.remote() || contender == Contender::reader;
  for (int conflicts = 1; !attempt(); ++conflicts) {
    if (gives_up && conflicts > kMaxConflicts) {
      fail(ErrorKind::changed, "{}: other writers changed it first {} times in a row",
           store.name(key), kMaxConflicts);
    }
    const std::uint64_t first_us =
        store.remote() ? kRemoteBackoffMicroseconds : kLocalBackoffMicroseconds;
    const std::uint64_t limit_us = first_us << std::min(conflicts, kMaxDoublings);
    call.check();
    call.sleep(std::chrono::microseconds(os::random_number() % limit_us));
  }
}

}  // namespace headrace
