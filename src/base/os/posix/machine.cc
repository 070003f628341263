// Memory, processors, processes and the environment.
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>
#ifdef __linux__
#include <sched.h>
#else
#include <sys/random.h>
#endif

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <limits>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "base/fail.h"
#include "base/os/os.h"
#include "base/os/posix/api.h"
#include "base/strings.h"

namespace headrace::os {
namespace {

// This process's cgroup and all its parents, since the limits of each one apply. An empty
// controller stands for cgroup v2.
std::vector<std::string> cgroup_folders(const std::string& controller) {
  const std::string root = controller.empty() ? "/sys/fs/cgroup" : "/sys/fs/cgroup/" + controller;
  std::vector<std::string> folders = {root};
  const std::string text = read_system_file("/proc/self/cgroup");
  const std::string label = ":" + controller + ":";
  const std::size_t at = text.find(label);
  if (at == std::string::npos) return folders;
  const std::size_t start = at + label.size();
  for (std::string path = text.substr(start, text.find('\n', start) - start); path.size() > 1;
       path = parent(path)) {
    folders.push_back(root + path);
  }
  return folders;
}

// What /proc/ID/stat says.
struct ProcessEntry {
  static std::optional<ProcessEntry> of(std::string_view id) {
    constexpr std::size_t kStartTime = 19;  // Counted from the state, which follows the name.
    const std::string text = read_system_file(fmt::format("/proc/{}/stat", id));
    const std::size_t name_end = text.rfind(") ");
    if (name_end == std::string::npos) return std::nullopt;
    const auto fields = split(std::string_view(text).substr(name_end + 2), ' ');
    if (fields.size() <= kStartTime) return std::nullopt;
    return ProcessEntry{fields[0] == "Z", std::string(fields[kStartTime])};
  }

  bool zombie = false;
  std::string started;
};

// Identifies the boot and the PID namespace: where it is equal, a process ID means the same
// process. Empty if /proc does not belong to our namespace.
std::string process_table_id() {
  std::error_code error;
  const std::string self = std::filesystem::read_symlink("/proc/self", error);
  const std::string space = std::filesystem::read_symlink("/proc/self/ns/pid", error);
  const std::string boot = boot_id();
  if (self != std::to_string(::getpid()) || space.empty() || boot.empty()) return {};
  return boot + space;
}

}  // namespace

std::byte* map_memory(std::size_t size) {
  void* memory = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) {
    fail(ErrorKind::memory, "the system refused {} more bytes of memory. Set a lower limit.", size);
  }
#ifdef MADV_HUGEPAGE
  if (size >= 2 * kMiB) ::madvise(memory, size, MADV_HUGEPAGE);
#endif
  return static_cast<std::byte*>(memory);
}

void unmap_memory(std::byte* memory, std::size_t size) { ::munmap(memory, size); }

std::uint64_t usable_memory() {
  auto memory = static_cast<std::uint64_t>(::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE));
  for (const auto& [controller, file] :
       {std::pair("", "/memory.max"), std::pair("memory", "/memory.limit_in_bytes")}) {
    for (const std::string& folder : cgroup_folders(controller)) {
      const std::uint64_t limit = number_after(read_system_file(folder + file));
      if (limit > 0) memory = std::min(memory, limit);
    }
  }
  return memory;
}

int usable_cores() {
  std::uint64_t cores = std::max(1U, std::thread::hardware_concurrency());
#ifdef __linux__
  if (cpu_set_t set; ::sched_getaffinity(0, sizeof set, &set) == 0) cores = CPU_COUNT(&set);
#endif
  const auto apply = [&](std::uint64_t quota, std::uint64_t period) {
    if (quota > 0 && period > 0) cores = std::min(cores, ceil_div(quota, period));
  };
  for (const std::string& folder : cgroup_folders("")) {
    const std::string text = read_system_file(folder + "/cpu.max");
    apply(number_after(text), number_after(text, " "));
  }
  for (const std::string& folder : cgroup_folders("cpu,cpuacct")) {
    apply(number_after(read_system_file(folder + "/cpu.cfs_quota_us")),
          number_after(read_system_file(folder + "/cpu.cfs_period_us")));
  }
  return static_cast<int>(cores);
}

std::size_t open_file_limit() {
  rlimit limit{};
  return ::getrlimit(RLIMIT_NOFILE, &limit) == 0 ? limit.rlim_cur : 256;
}

std::uint64_t file_size_limit() {
  rlimit limit{};
  const bool limited = ::getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
  return limited ? limit.rlim_cur : std::numeric_limits<std::uint64_t>::max();
}

std::uint64_t resident_memory() {
  const std::uint64_t size = number_after(read_system_file("/proc/self/status"), "VmRSS:") * kKiB;
  return size > 0 ? size : peak_resident_memory();
}

std::uint64_t peak_resident_memory() {
  // getrusage() is only the fallback, because it also counts what the parent held before exec.
  const std::uint64_t peak = number_after(read_system_file("/proc/self/status"), "VmHWM:") * kKiB;
  if (peak > 0) return peak;
  rusage usage{};
  ::getrusage(RUSAGE_SELF, &usage);
#ifdef __APPLE__
  return static_cast<std::uint64_t>(usage.ru_maxrss);
#else
  return static_cast<std::uint64_t>(usage.ru_maxrss) * kKiB;
#endif
}

std::optional<std::string> environment(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

std::string boot_id() {
  const std::string text = read_system_file("/proc/sys/kernel/random/boot_id");
  return text.substr(0, text.find('\n'));
}

std::string lock_domain() { return boot_id(); }

std::string process_name() {
  const std::string table = process_table_id();
  const std::string id = std::to_string(::getpid());
  const auto own = ProcessEntry::of(id);
  return table.empty() || !own ? "" : fmt::format("{}/{}/{}", table, id, own->started);
}

ProcessState process_state(std::string_view name) {
  const auto parts = split(name, '/');
  const auto id = parts.size() == 3 ? parse_integer(parts[1]) : std::nullopt;
  if (!id || *id <= 0 || parts[0].empty() || parts[0] != process_table_id())
    return ProcessState::unknown;
  if (::kill(static_cast<pid_t>(*id), 0) != 0 && errno == ESRCH) return ProcessState::ended;
  // Other users' processes may be hidden.
  const auto found = ProcessEntry::of(parts[1]);
  if (!found) return ProcessState::unknown;
  return found->zombie || found->started != parts[2] ? ProcessState::ended : ProcessState::running;
}

std::uint64_t random_number() {
  std::uint64_t number = 0;
  if (::getentropy(&number, sizeof number) != 0) fail_with(errno, "the system", "make randomness");
  return number;
}

void at_fork(void (*before)(), void (*in_parent)(), void (*in_child)()) {
  ::pthread_atfork(before, in_parent, in_child);
}

}  // namespace headrace::os
