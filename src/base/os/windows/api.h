// What the Windows side of os.h shares: handles, UTF-16 and errors.
#pragma once

#include <windows.h>

#include <memory>
#include <string>
#include <string_view>

#include "base/function_ref.h"

namespace headrace::os {

struct HandleCloser {
  void operator()(HANDLE handle) const { ::CloseHandle(handle); }
};
using Handle = std::unique_ptr<void, HandleCloser>;

// An unpaired surrogate, which a file's name may hold, survives both ways. The system's conversions
// replace it, so a file that was listed through them could not be opened or removed.
std::wstring to_utf16(std::string_view text);
std::string to_utf8(std::wstring_view text);

// Calls a Windows function that fills a buffer and returns the length of its text, or else the
// capacity that it needs. Empty if the call fails.
std::wstring fetch_text(FunctionRef<DWORD(wchar_t* buffer, DWORD capacity)> call);

// Absolute and with the prefix \\?\, which lifts the limit of 260 characters.
std::wstring native_path(const std::string& path);

// `root` is that of a volume, as native_path() gives it.
bool is_remote(const std::wstring& root);

// ERROR_DIRECTORY_NOT_SUPPORTED, for which MinGW has no name.
inline constexpr DWORD kIsAFolder = 336;

// ERROR_SUCCESS, or why the call that gave this result failed.
inline DWORD error_of(BOOL result) { return result ? ERROR_SUCCESS : ::GetLastError(); }
bool means_absent(DWORD code);
bool means_unsupported(DWORD code);
[[noreturn]] void fail_with(DWORD code, const std::string& path, std::string_view action);

// Tries again for some seconds while `attempt` gives ERROR_SHARING_VIOLATION, as it does while a
// virus scanner, an indexer or a viewer has the file.
DWORD retry_while_in_use(FunctionRef<DWORD()> attempt);

struct Opened {
  Handle handle;  // Null if there is an error.
  DWORD error = ERROR_SUCCESS;
};
// Opens a file so that others may still read, write, rename and remove it.
Opened open_without_retry(const std::wstring& path, DWORD access, DWORD flags,
                          DWORD disposition = OPEN_EXISTING);
// The same, through retry_while_in_use().
Opened open_native(const std::wstring& path, DWORD access, DWORD flags = FILE_FLAG_BACKUP_SEMANTICS,
                   DWORD disposition = OPEN_EXISTING);

// A function of ntdll.dll that the SDK does not declare. Null if it is missing.
template <typename Function>
Function* native_function(const char* name) {
  const FARPROC found = ::GetProcAddress(::GetModuleHandleW(L"ntdll.dll"), name);
  return reinterpret_cast<Function*>(reinterpret_cast<void (*)()>(found));
}

}  // namespace headrace::os
