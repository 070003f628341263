#include "runtime/settings.h"

#include <algorithm>
#include <mutex>

#include "base/fail.h"
#include "base/os/os.h"
#include "headrace/detail/worker_share.h"
#include "headrace/text.h"

namespace headrace {
namespace {

// A sanity check: a larger count is most likely a mistake.
constexpr int kMaxThreads = 4096;

// Guards `current` and `threads_were_set`. It is locked across a fork, so that the child inherits
// consistent settings and an unlocked mutex.
std::mutex settings_mutex;
std::optional<Settings> current;
bool threads_were_set = false;

[[maybe_unused]] const bool fork_safe = [] {
  const auto unlock = [] { settings_mutex.unlock(); };
  os::at_fork([] { settings_mutex.lock(); }, unlock, unlock);
  return true;
}();

const std::uint64_t resident_at_start = os::resident_memory();

// A quarter leaves most of the machine to the caller's own data and to other processes. The cap
// keeps a large machine from giving jobs far more than they need.
std::uint64_t default_memory_limit(std::uint64_t memory) {
  return std::min<std::uint64_t>(memory / 4, 4 * kGiB);
}

void apply(const Limits& limits, Settings& settings) {
  check_limits(limits);
  settings.memory = limits.memory.value_or(settings.memory);
  settings.memory_was_set |= limits.memory.has_value();
  settings.threads = limits.threads.value_or(settings.threads);
  threads_were_set |= limits.threads.has_value();
  settings.sync = limits.sync.value_or(settings.sync);
  if (limits.scratch) settings.scratch = os::absolute(*limits.scratch);
}

template <typename Read>
void apply_variable(const char* name, Settings& settings, const Read& read) {
  const auto text = os::environment(name);
  if (!text) return;
  try {
    apply(read(*text), settings);
  } catch (const Error& error) {
    rethrow_with_name(name, error);
  }
}

// Needs settings_mutex.
Settings& current_settings() {
  if (!current) {
    Settings found;
    found.memory = default_memory_limit(os::usable_memory());
    found.threads = os::usable_cores();
    apply_variable("HEADRACE_MEMORY", found,
                   [](const std::string& text) { return Limits{.memory = parse_size(text)}; });
    apply_variable("HEADRACE_THREADS", found, [](const std::string& text) {
      const Shape numbers = parse_shape(text);
      if (numbers.size() != 1) fail(ErrorKind::invalid_argument, "'{}' is not a number", text);
      return Limits{.threads = std::clamp<std::int64_t>(numbers[0], 0, kMaxThreads + 1)};
    });
    current = found;
  }
  return *current;
}

}  // namespace

void check_limits(const Limits& limits) {
  if (limits.threads && (*limits.threads < 1 || *limits.threads > kMaxThreads)) {
    fail(ErrorKind::invalid_argument, "threads must be between 1 and {}", kMaxThreads);
  }
  if (limits.memory == 0U) fail(ErrorKind::invalid_argument, "the memory limit cannot be zero");
}

Settings settings() {
  const std::scoped_lock lock(settings_mutex);
  return current_settings();
}

std::uint64_t initial_resident_memory() { return resident_at_start; }

void configure(const Limits& limits) {
  const std::scoped_lock lock(settings_mutex);
  apply(limits, current_settings());
}

void set_worker_share(const WorkerShare& share) {
  if (share.workers < 1) fail(ErrorKind::invalid_argument, "there must be at least one worker");
  check_limits({.memory = share.memory, .threads = share.threads});
  const std::uint64_t machine = os::usable_memory();
  const std::uint64_t memory = share.memory ? default_memory_limit(std::min(*share.memory, machine))
                                            : default_memory_limit(machine) / share.workers;
  const int cores = os::usable_cores();
  const std::scoped_lock lock(settings_mutex);
  Settings& now = current_settings();
  if (!now.memory_was_set) now.memory = std::max<std::uint64_t>(memory, 1);
  if (!threads_were_set)
    now.threads = std::clamp(share.threads.value_or(cores / share.workers), 1, cores);
}

Limits defaults() {
  const Settings now = settings();
  return {.memory = now.memory, .threads = now.threads, .sync = now.sync, .scratch = now.scratch};
}

}  // namespace headrace
