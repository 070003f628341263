#pragma once

#include <memory>

#include "headrace/location.h"
#include "store/store.h"

namespace headrace {

// The store for http:// and https:// URLs, which can be neither listed nor written. The URL's query
// is sent with every request.
std::shared_ptr<Store> open_http_store(const Location& location);

}  // namespace headrace
