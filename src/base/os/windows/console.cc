// The console and Ctrl-C.
#include <fcntl.h>
#include <io.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>

#include "base/os/os.h"
#include "base/os/windows/api.h"

namespace headrace::os {
namespace {

// After an interrupt, the process has this long to stop cleanly before it is ended, as on POSIX.
constexpr DWORD kGraceMs = 700;
// The shell and the parent may each forward the same interrupt. Two that are this close count as
// one.
constexpr ULONGLONG kDuplicateSignalMs = 200;

std::atomic<UINT> earlier_code_page = 0;
std::atomic<bool> interrupt_flag = false;
std::atomic<int> interrupt_exit_status = 0;
std::atomic<bool> survives_first_interrupt = false;
std::atomic<ULONGLONG> first_interrupt_ms = 0;

// The console outlives this process, so it must get its code page back.
void restore_code_page() {
  if (const UINT page = earlier_code_page) ::SetConsoleOutputCP(page);
}

// Runs on a thread of its own.
BOOL WINAPI on_interrupt(DWORD event) {
  const ULONGLONG now_ms = ::GetTickCount64();
  const bool first = !interrupt_flag.exchange(true);
  if (first) first_interrupt_ms = now_ms;
  const bool second = !first && now_ms - first_interrupt_ms > kDuplicateSignalMs;
  if (survives_first_interrupt ? second : first) {
    ::Sleep(kGraceMs);
    restore_code_page();
    ::TerminateProcess(::GetCurrentProcess(), static_cast<UINT>(interrupt_exit_status));
  }
  // When its window is closed, the process ends once this returns, or after five seconds.
  if (event != CTRL_C_EVENT && event != CTRL_BREAK_EVENT) ::Sleep(INFINITE);
  return TRUE;
}

}  // namespace

void prepare_process() {
  // An empty drive is to give an error, not a dialog.
  ::SetErrorMode(::GetErrorMode() | SEM_FAILCRITICALERRORS);
  for (std::FILE* stream : {stdout, stderr}) ::_setmode(::_fileno(stream), _O_BINARY);
  // The C library buffers stderr too when it is a pipe.
  std::setvbuf(stderr, nullptr, _IONBF, 0);
  if (const UINT page = ::GetConsoleOutputCP();
      page != 0 && page != CP_UTF8 && ::SetConsoleOutputCP(CP_UTF8)) {
    earlier_code_page = page;
    std::atexit(restore_code_page);
  }
}

void catch_interrupts(int exit_status) {
  interrupt_exit_status = exit_status;
  ::SetConsoleCtrlHandler(on_interrupt, TRUE);
}

bool interrupt_caught() { return interrupt_flag; }

void survive_first_interrupt() { survives_first_interrupt = true; }

bool input_is_terminal() {
  DWORD mode = 0;
  return ::GetConsoleMode(::GetStdHandle(STD_INPUT_HANDLE), &mode) != 0;
}

std::optional<int> terminal_width() {
  CONSOLE_SCREEN_BUFFER_INFO screen{};
  if (!::GetConsoleScreenBufferInfo(::GetStdHandle(STD_ERROR_HANDLE), &screen)) return std::nullopt;
  return screen.srWindow.Right - screen.srWindow.Left + 1;
}

}  // namespace headrace::os
