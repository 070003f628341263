#pragma once

#include <memory>
#include <string_view>

#include "store/store.h"

namespace headrace {

// Objects in one namespace that lives as long as the process. They are the user's data, so they
// count towards no memory limit.
std::shared_ptr<Store> open_memory_store(std::string_view root);

}  // namespace headrace
