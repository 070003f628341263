// Running other programs.
#include <algorithm>
#include <array>
#include <vector>

#include "base/os/os.h"
#include "base/os/windows/api.h"
#include "base/os/windows/arguments.h"

namespace headrace::os {
namespace {

// CreateProcess() would look in the current folder first.
std::wstring find_program(const std::string& name) {
  const std::wstring folders = to_utf16(environment("PATH").value_or(";"));
  const std::wstring wide = to_utf16(name);
  std::wstring found = fetch_text([&](wchar_t* buffer, DWORD capacity) {
    return ::SearchPathW(folders.c_str(), wide.c_str(), L".exe", capacity, buffer, nullptr);
  });
  if (found.empty()) fail_with(ERROR_FILE_NOT_FOUND, name, "run");
  return found;
}

// Gives a handle to the null device if `handle` is not valid.
Handle inheritable_copy(HANDLE handle) {
  const HANDLE self = ::GetCurrentProcess();
  HANDLE copy = nullptr;
  if (handle != INVALID_HANDLE_VALUE &&
      ::DuplicateHandle(self, handle, self, &copy, 0, TRUE, DUPLICATE_SAME_ACCESS)) {
    return Handle(copy);
  }
  Handle nothing = open_native(LR"(\\.\NUL)", GENERIC_READ | GENERIC_WRITE, 0).handle;
  ::SetHandleInformation(nothing.get(), HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT);
  return nothing;
}

// The program inherits its three streams and nothing else.
Handle start_program(const std::vector<std::string>& words, HANDLE output) {
  const std::wstring program = find_program(words.at(0));
  std::wstring line = to_utf16(join_words(words));
  const std::array<Handle, 3> streams = {inheritable_copy(nullptr), inheritable_copy(output),
                                         inheritable_copy(::GetStdHandle(STD_ERROR_HANDLE))};
  std::array<HANDLE, 3> inherited = {streams[0].get(), streams[1].get(), streams[2].get()};

  SIZE_T size = 0;
  ::InitializeProcThreadAttributeList(nullptr, 1, 0, &size);
  std::vector<std::byte> attributes(size);
  STARTUPINFOEXW start{};
  start.StartupInfo.cb = sizeof start;
  start.StartupInfo.dwFlags = STARTF_USESTDHANDLES;
  start.StartupInfo.hStdInput = inherited[0];
  start.StartupInfo.hStdOutput = inherited[1];
  start.StartupInfo.hStdError = inherited[2];
  start.lpAttributeList = reinterpret_cast<LPPROC_THREAD_ATTRIBUTE_LIST>(attributes.data());
  if (!::InitializeProcThreadAttributeList(start.lpAttributeList, 1, 0, &size))
    fail_with(::GetLastError(), words[0], "run");

  PROCESS_INFORMATION started{};
  const DWORD code =
      error_of(::UpdateProcThreadAttribute(
                   start.lpAttributeList, 0, PROC_THREAD_ATTRIBUTE_HANDLE_LIST,
                   static_cast<void*>(inherited.data()), sizeof inherited, nullptr, nullptr) &&
               ::CreateProcessW(program.c_str(), line.data(), nullptr, nullptr, TRUE,
                                EXTENDED_STARTUPINFO_PRESENT, nullptr, nullptr, &start.StartupInfo,
                                &started));
  ::DeleteProcThreadAttributeList(start.lpAttributeList);
  if (code != ERROR_SUCCESS) fail_with(code, words[0], "run");
  ::CloseHandle(started.hThread);
  return Handle(started.hProcess);
}

}  // namespace

void set_close_on_exec(std::intptr_t socket) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  ::SetHandleInformation(reinterpret_cast<HANDLE>(socket), HANDLE_FLAG_INHERIT, 0);
}

ProgramResult run_program(const std::vector<std::string>& words, std::size_t output_limit,
                          FunctionRef<void()> poll) {
  HANDLE read_end = nullptr;
  HANDLE write_end = nullptr;
  if (!::CreatePipe(&read_end, &write_end, nullptr, 64 * kKiB))
    fail_with(::GetLastError(), words.at(0), "run");
  const Handle reader(read_end);
  const Handle writer(write_end);
  const Handle process = start_program(words, write_end);

  // The program has ended when it exits, not when the pipe closes: it may have started a background
  // agent that keeps the pipe open.
  ProgramResult result;
  std::array<char, 4096> text{};
  for (bool running = true;;) {
    try {
      poll();
    } catch (...) {
      ::TerminateProcess(process.get(), 1);
      throw;
    }
    DWORD size = 0;
    if (::PeekNamedPipe(read_end, nullptr, 0, nullptr, &size, nullptr) && size > 0 &&
        ::ReadFile(read_end, text.data(), static_cast<DWORD>(text.size()), &size, nullptr)) {
      result.output.append(text.data(),
                           std::min<std::size_t>(size, output_limit - result.output.size()));
    } else if (!running) {
      break;
    } else {
      running = ::WaitForSingleObject(process.get(), 5) == WAIT_TIMEOUT;
    }
  }
  DWORD exit_status = 0;
  ::GetExitCodeProcess(process.get(), &exit_status);
  result.exit_status = static_cast<int>(exit_status);
  return result;
}

}  // namespace headrace::os
