#pragma once

#include <memory>
#include <string_view>

#include "headrace/location.h"
#include "store/store.h"

namespace headrace {

// The store for s3:// URLs. `path` is the location's URL after "s3://".
std::shared_ptr<Store> open_s3_store(std::string_view path, const Location& location);

}  // namespace headrace
