// Reading stdin. An anonymous pipe cannot be polled and holds 4 KiB, so a thread drains it into a
// ring, and the sender goes on while our caller is busy.
#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstring>
#include <mutex>
#include <thread>
#include <vector>

#include "base/os/os.h"
#include "base/os/windows/api.h"
#include "base/per_process.h"

namespace headrace::os {
namespace {

class InputRing {
 public:
  std::optional<std::size_t> take(MutableBytes out) {
    std::unique_lock lock(mutex_);
    if (!started_) std::thread([this] { fill(); }).detach();
    started_ = true;
    changed_.wait_for(lock, interrupt_caught() ? kLastWait : kMaxWait,
                      [this] { return filled_ > taken_ || end_; });
    if (filled_ == taken_ && end_) {
      if (*end_ != ERROR_SUCCESS) fail_with(*end_, "stdin", "read");
      return std::nullopt;
    }
    const std::size_t at = taken_ % kSize;
    const std::size_t count = std::min({filled_ - taken_, kSize - at, out.size()});
    lock.unlock();
    std::memcpy(out.data(), &bytes_[at], count);
    lock.lock();
    taken_ += count;
    changed_.notify_all();
    return count;
  }

 private:
  // Together with the pipe, less than the 1 MiB that a stream still takes after an interrupt.
  static constexpr std::size_t kSize = 768 * kKiB;
  static constexpr std::size_t kStep = kSize / 3;
  static constexpr std::chrono::milliseconds kMaxWait{20};
  // After an interrupt, a pause in the input ends a stream. This longer wait keeps a reader thread
  // that is merely late from being mistaken for such a pause.
  static constexpr std::chrono::milliseconds kLastWait{300};

  void fill() {
    const HANDLE input = ::GetStdHandle(STD_INPUT_HANDLE);
    std::unique_lock lock(mutex_);
    while (!end_) {
      changed_.wait(lock, [this] { return filled_ - taken_ + kStep <= kSize; });
      const std::size_t at = filled_ % kSize;
      lock.unlock();
      DWORD count = 0;
      const DWORD code = error_of(::ReadFile(
          input, &bytes_[at], static_cast<DWORD>(std::min(kStep, kSize - at)), &count, nullptr));
      // On a pipe that is still open, that was only a write of no bytes.
      const bool at_end = code == ERROR_SUCCESS && count == 0 &&
                          !::PeekNamedPipe(input, nullptr, 0, nullptr, nullptr, nullptr);
      lock.lock();
      filled_ += count;
      if (at_end || code == ERROR_BROKEN_PIPE || code == ERROR_HANDLE_EOF) {
        end_ = ERROR_SUCCESS;
      } else if (code != ERROR_SUCCESS && code != ERROR_MORE_DATA) {
        end_ = code;
      }
      changed_.notify_all();
    }
  }

  std::vector<std::byte> bytes_ = std::vector<std::byte>(kSize);
  std::mutex mutex_;  // Guards all below.
  std::condition_variable changed_;
  bool started_ = false;
  std::size_t filled_ = 0;
  std::size_t taken_ = 0;
  std::optional<DWORD> end_;  // Why no more will come.
};

}  // namespace

std::optional<std::size_t> read_input(MutableBytes out) {
  return per_process<InputRing>().take(out);
}

}  // namespace headrace::os
