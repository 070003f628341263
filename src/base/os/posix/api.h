// What the POSIX side of os.h shares: errors, retries, and reading the files in /proc and /sys.
#pragma once

#include <cerrno>
#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <thread>

namespace headrace::os {

// Throws the Error "PATH: cannot ACTION: CAUSE" for the errno value `code`.
[[noreturn]] void fail_with(int code, const std::string& path, std::string_view action);

inline bool means_absent(int code) { return code == ENOENT || code == ENOTDIR; }

// Repeats a system call for as long as a signal interrupts it.
template <typename F>
auto retry_on_signal(const F& call) {
  auto result = call();
  while (result < 0 && errno == EINTR) result = call();
  return result;
}

// Also repeats a call that fails with ESTALE. After another machine has replaced a file, NFS finds
// the new one only if it is asked again. The attempts are bounded, with 21 ms of pauses in all, so
// that a handle that stays stale becomes an error.
template <typename F>
auto retry_on_stale_handle(const F& call) {
  constexpr int kAttempts = 8;
  auto result = retry_on_signal(call);
  for (int attempt = 1; attempt < kAttempts && result < 0 && errno == ESTALE; ++attempt) {
    std::this_thread::sleep_for(std::chrono::milliseconds(attempt - 1));
    result = retry_on_signal(call);
  }
  return result;
}

// As ::open() with O_CLOEXEC and both kinds of retry. Returns -1 and sets errno if it fails.
int open_path(const std::string& path, int flags);

// The first 4 KiB of a small file under /proc or /sys. Empty if it cannot be read.
std::string read_system_file(const std::string& path);
// The number that follows `label` in `text`. Zero if there is none, as for a cgroup's "max" or
// "-1".
std::uint64_t number_after(const std::string& text, std::string_view label = "");

}  // namespace headrace::os
