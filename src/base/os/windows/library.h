#pragma once

namespace headrace::os {

// Makes FreeLibrary() leave the DLL that holds this code loaded until the process ends.
void keep_library_loaded() noexcept;

}  // namespace headrace::os
