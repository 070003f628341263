// What only the command line needs: its arguments, signals, stdin and the terminal.
#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <unistd.h>
#ifdef __linux__
#include <malloc.h>
#endif

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <ctime>

#include "base/os/os.h"
#include "base/os/paths.h"
#include "base/os/posix/api.h"

namespace headrace::os {
namespace {

// After an interrupt, the process has this long to stop cleanly before it is ended. That bounds
// how long Ctrl-C takes if a thread is stuck.
constexpr int kGraceMicroseconds = 700'000;
// `timeout` and job schedulers send one signal twice, to the process and to its group. Signals that
// are this close together count as one.
constexpr std::int64_t kDuplicateSignalMs = 200;
// The longest wait in read_input(), so that its caller notices an interrupt promptly.
constexpr int kInputWaitMs = 20;

std::atomic<bool> interrupt_flag = false;
std::atomic<int> interrupt_exit_status = 0;

std::atomic<bool> survives_first_interrupt = false;
std::atomic<std::int64_t> first_interrupt_ms = 0;

void on_grace_period_end(int /*signal*/) { ::_exit(interrupt_exit_status); }

void on_interrupt(int /*signal*/) {
  timespec now{};
  ::clock_gettime(CLOCK_MONOTONIC, &now);
  const std::int64_t now_ms = std::int64_t{now.tv_sec} * 1000 + now.tv_nsec / 1'000'000;
  const bool first = !interrupt_flag.exchange(true);
  if (first) first_interrupt_ms = now_ms;
  const bool second = !first && now_ms - first_interrupt_ms > kDuplicateSignalMs;
  const bool starts_grace_period = survives_first_interrupt ? second : first;
  if (!starts_grace_period) return;
  survives_first_interrupt = false;
  itimerval timer{};
  timer.it_value.tv_usec = kGraceMicroseconds;
  ::setitimer(ITIMER_REAL, &timer, nullptr);
}

void set_signal_handler(int signal, void (*handler)(int)) {
  struct sigaction action{};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  ::sigaction(signal, &action, nullptr);
}

}  // namespace

std::vector<std::string> command_line(int argc, const char* const* argv) {
  return {argv, argv + argc};
}

void prepare_process() {
  set_signal_handler(SIGXFSZ, SIG_IGN);
  set_signal_handler(SIGPIPE, SIG_IGN);
  if (rlimit limit{}; ::getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    limit.rlim_cur = std::max(limit.rlim_cur, std::min<rlim_t>(limit.rlim_max, 8192));
    ::setrlimit(RLIMIT_NOFILE, &limit);
  }
#ifdef __GLIBC__
  // Setting these thresholds stops glibc from raising them to 32 and 64 MiB, which would keep freed
  // memory resident.
  ::mallopt(M_MMAP_THRESHOLD, 4 * kMiB);
  ::mallopt(M_TRIM_THRESHOLD, 4 * kMiB);
#endif
}

void catch_interrupts(int exit_status) {
  interrupt_exit_status = exit_status;
  set_signal_handler(SIGALRM, on_grace_period_end);
  set_signal_handler(SIGINT, on_interrupt);
  set_signal_handler(SIGTERM, on_interrupt);
}

bool interrupt_caught() { return interrupt_flag; }

void survive_first_interrupt() {
  survives_first_interrupt = true;
  // Closing the terminal must not lose the buffered data either. Under nohup, SIGHUP stays ignored.
  struct sigaction hangup{};
  if (::sigaction(SIGHUP, nullptr, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
    set_signal_handler(SIGHUP, on_interrupt);
}

std::optional<std::size_t> read_input(MutableBytes out) {
#ifdef F_SETPIPE_SZ
  // The usual 64 KiB would have both ends wait for each other all the time.
  [[maybe_unused]] static const int kPipeSize = ::fcntl(STDIN_FILENO, F_SETPIPE_SZ, 1 << 20);
#endif
  pollfd readable{STDIN_FILENO, POLLIN, 0};
  if (retry_on_signal([&] { return ::poll(&readable, 1, kInputWaitMs); }) == 0) return 0;
  const auto count =
      retry_on_signal([&] { return ::read(STDIN_FILENO, out.data(), std::min(out.size(), kGiB)); });
  if (count < 0 && errno == EAGAIN) return 0;
  if (count < 0) fail_with(errno, "stdin", "read");
  return count > 0 ? std::optional(static_cast<std::size_t>(count)) : std::nullopt;
}

bool input_is_terminal() { return ::isatty(STDIN_FILENO) != 0; }

std::optional<int> terminal_width() {
  if (::isatty(STDERR_FILENO) == 0) return std::nullopt;
  winsize size{};
  return ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace headrace::os
