#pragma once

#include <memory>
#include <string_view>

#include "headrace/location.h"
#include "store/store.h"

namespace headrace {

// The store for gs:// URLs. `path` is the location's URL after "gs://".
std::shared_ptr<Store> open_gcs_store(std::string_view path, const Location& location);

}  // namespace headrace
