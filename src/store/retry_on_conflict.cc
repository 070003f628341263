#include "store/retry_on_conflict.h"

#include <algorithm>

#include "base/fail.h"
#include "base/os/os.h"

namespace headrace {
namespace {

// In a bucket that is about two minutes. Whoever has not won by then is being starved.
constexpr int kMostConflicts = 200;
// The pauses start at about the time that one commit takes, in microseconds.
constexpr std::uint64_t kLocalPause = 100;
constexpr std::uint64_t kRemotePause = 20'000;
// So the longest pause is little more than a second.
constexpr int kMostDoublings = 6;

}  // namespace

void retry_on_conflict(const Store& store, std::string_view key, Call& call,
                       FunctionRef<bool()> attempt, Contender contender) {
  const bool gives_up = store.remote() || contender == Contender::reader;
  for (int conflicts = 1; !attempt(); ++conflicts) {
    if (gives_up && conflicts > kMostConflicts) {
      fail(ErrorKind::changed, "{}: other writers changed it first {} times in a row",
           store.name(key), kMostConflicts);
    }
    const std::uint64_t first_us = store.remote() ? kRemotePause : kLocalPause;
    const std::uint64_t longest_us = first_us << std::min(conflicts, kMostDoublings);
    call.check();
    call.sleep(std::chrono::microseconds(os::random_number() % longest_us));
  }
}

}  // namespace headrace
