#include "store/back_off.h"

#include <algorithm>

#include "base/fail.h"
#include "base/os.h"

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
                       FunctionRef<bool()> attempt) {
  BackOff back_off(store, key);
  while (!attempt()) back_off.wait(call);
}

void BackOff::wait(Call& call) { pause(store_.remote(), call); }

void BackOff::wait_to_read(Call& call) { pause(true, call); }

void BackOff::pause(bool gives_up, Call& call) {
  if (++attempts_ > kMostConflicts && gives_up) {
    fail(ErrorKind::changed, "{}: other writers changed it first {} times in a row",
         store_.name(key_), kMostConflicts);
  }
  const std::uint64_t first_us = store_.remote() ? kRemotePause : kLocalPause;
  const std::uint64_t longest_us = first_us << std::min(attempts_, kMostDoublings);
  call.check();
  call.sleep(std::chrono::microseconds(os::random_number() % longest_us));
}

}  // namespace headrace
