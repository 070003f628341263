#pragma once

#include <memory>

#include "headrace/location.h"
#include "store/store.h"

namespace headrace {

// Objects below an http(s) URL, which can only be read. The URL's query goes with every request.
std::shared_ptr<Store> open_http_store(const Location& location);

}  // namespace headrace
