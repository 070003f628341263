#pragma once

#include <memory>
#include <string_view>

#include "store/store.h"

namespace headrace {

// The store for a location with an ExternalStore. `rest` follows "store://".
std::shared_ptr<Store> open_external_store(std::string_view rest, const Location& location);

}  // namespace headrace
