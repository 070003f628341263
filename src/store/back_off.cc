#include "store/back_off.h"

#include <algorithm>

#include "base/fail.h"
#include "base/os.h"

namespace headrace {

void BackOff::wait(Call& call) {
  constexpr int kMostRemoteAttempts = 200;
  if (++attempts_ > kMostRemoteAttempts && store_.remote()) {
    fail(ErrorKind::changed, "{}: other writers changed it first {} times in a row",
         store_.name(key_), kMostRemoteAttempts);
  }
  const std::uint64_t first_us = store_.remote() ? 20'000 : 100;
  const std::uint64_t longest_us = first_us << std::min(attempts_, 6);
  call.check();
  call.sleep(std::chrono::microseconds(os::random_number() % longest_us));
}

}  // namespace headrace
