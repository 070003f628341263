#include "store/back_off.h"

#include <algorithm>

#include "base/fail.h"
#include "base/os.h"

namespace headrace {

void BackOff::wait(Call& call) { pause(store_.remote(), call); }

void BackOff::wait_to_read(Call& call) { pause(true, call); }

void BackOff::pause(bool gives_up, Call& call) {
  constexpr int kMostAttempts = 200;
  if (++attempts_ > kMostAttempts && gives_up) {
    fail(ErrorKind::changed, "{}: other writers changed it first {} times in a row",
         store_.name(key_), kMostAttempts);
  }
  const std::uint64_t first_us = store_.remote() ? 20'000 : 100;
  const std::uint64_t longest_us = first_us << std::min(attempts_, 6);
  call.check();
  call.sleep(std::chrono::microseconds(os::random_number() % longest_us));
}

}  // namespace headrace
