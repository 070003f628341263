#pragma once

#include <memory>
#include <string_view>

#include "store/store.h"

namespace headrace {

// The store for memory:// URLs. All such stores share one namespace, which lives as long as the
// process. Its objects are the user's data, so they count towards no memory limit.
std::shared_ptr<Store> open_memory_store(std::string_view root);

}  // namespace headrace
