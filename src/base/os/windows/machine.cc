// Memory, processors and the environment.
#include <algorithm>
#include <bit>
#include <limits>

#include "base/fail.h"
#include "base/os/os.h"
#include "base/os/windows/api.h"

// They need windows.h first.
#include <bcrypt.h>
#include <psapi.h>

namespace headrace::os {
namespace {

PROCESS_MEMORY_COUNTERS memory_counters() {
  PROCESS_MEMORY_COUNTERS counters{};
  ::K32GetProcessMemoryInfo(::GetCurrentProcess(), &counters, sizeof counters);
  return counters;
}

}  // namespace

std::byte* map_memory(std::size_t size) {
  void* memory = ::VirtualAlloc(nullptr, size, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
  if (memory == nullptr) {
    fail(ErrorKind::memory, "the system refused {} more bytes of memory. Set a lower limit.", size);
  }
  return static_cast<std::byte*>(memory);
}

void unmap_memory(std::byte* memory, std::size_t /*size*/) {
  ::VirtualFree(memory, 0, MEM_RELEASE);
}

std::uint64_t usable_memory() {
  MEMORYSTATUSEX machine{.dwLength = sizeof machine};
  ::GlobalMemoryStatusEx(&machine);
  std::uint64_t memory = machine.ullTotalPhys;
  // Containers and schedulers set their limits on a job.
  JOBOBJECT_EXTENDED_LIMIT_INFORMATION job{};
  if (!::QueryInformationJobObject(nullptr, JobObjectExtendedLimitInformation, &job, sizeof job,
                                   nullptr)) {
    return memory;
  }
  const auto apply = [&](DWORD flag, std::uint64_t limit) {
    if ((job.BasicLimitInformation.LimitFlags & flag) != 0 && limit > 0)
      memory = std::min(memory, limit);
  };
  apply(JOB_OBJECT_LIMIT_PROCESS_MEMORY, job.ProcessMemoryLimit);
  apply(JOB_OBJECT_LIMIT_JOB_MEMORY, job.JobMemoryLimit);
  return memory;
}

int usable_cores() {
  DWORD_PTR own = 0;
  DWORD_PTR group = 0;
  // A mask covers one group of 64 processors, so it counts only where it takes some away.
  if (::GetProcessAffinityMask(::GetCurrentProcess(), &own, &group) && own != 0 && own != group)
    return std::popcount(own);
  return std::max(1, static_cast<int>(::GetActiveProcessorCount(ALL_PROCESSOR_GROUPS)));
}

// Windows has no practical limit. This is the number that the command asks for on POSIX systems.
std::size_t open_file_limit() { return 8192; }

std::uint64_t file_size_limit() { return std::numeric_limits<std::uint64_t>::max(); }

std::uint64_t resident_memory() { return memory_counters().WorkingSetSize; }

std::uint64_t peak_resident_memory() { return memory_counters().PeakWorkingSetSize; }

std::optional<std::string> environment(const char* name) {
  const std::wstring wide = to_utf16(name);
  const std::wstring value = fetch_text([&](wchar_t* buffer, DWORD capacity) {
    return ::GetEnvironmentVariableW(wide.c_str(), buffer, capacity);
  });
  return value.empty() ? std::nullopt : std::optional(to_utf8(value));
}

std::string boot_id() {
  struct TimeOfDay {
    std::int64_t boot_time, current_time, zone_bias;
    std::uint32_t zone, reserved;
    // What setting the clock has added to boot_time.
    std::int64_t boot_time_bias, sleep_time_bias;
  } time{};
  constexpr int kTimeOfDayInformation = 3;
  auto* const query =
      native_function<LONG WINAPI(int, void*, ULONG, ULONG*)>("NtQuerySystemInformation");
  if (query == nullptr || query(kTimeOfDayInformation, &time, sizeof time, nullptr) < 0) return {};
  return fmt::format("{:x}", time.boot_time - time.boot_time_bias);
}

// A share's server keeps the locks of all its clients, so they also tell when a process has ended.
std::string lock_domain() { return "windows"; }
std::string process_name() { return {}; }
ProcessState process_state(std::string_view /*name*/) { return ProcessState::unknown; }

std::uint64_t random_number() {
  std::uint64_t number = 0;
  if (::BCryptGenRandom(nullptr, reinterpret_cast<UCHAR*>(&number), sizeof number,
                        BCRYPT_USE_SYSTEM_PREFERRED_RNG) < 0) {
    fail_with(ERROR_GEN_FAILURE, "the system", "make randomness");
  }
  return number;
}

// Windows does not fork.
void at_fork(void (* /*before*/)(), void (* /*in_parent*/)(), void (* /*in_child*/)()) {}

}  // namespace headrace::os
