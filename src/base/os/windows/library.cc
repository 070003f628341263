#include "base/os/windows/library.h"

#include <windows.h>

namespace headrace::os {

void keep_library_loaded() noexcept {
  static const wchar_t kInsideLibrary = 0;
  HMODULE library = nullptr;
  ::GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN,
                       &kInsideLibrary, &library);
}

}  // namespace headrace::os
