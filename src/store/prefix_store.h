#pragma once

#include <memory>
#include <string_view>

#include "store/store.h"

namespace headrace {

// The store that is rooted at `path` in `store`, whose client and credentials it shares. No part of
// `path` may be empty, "." or "..". Makes no request.
std::shared_ptr<Store> store_below(const std::shared_ptr<Store>& store, std::string_view path);

}  // namespace headrace
