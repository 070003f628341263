#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "store/remote/service.h"
#include "store/store.h"

namespace headrace::remote {

// Store::open() for any service.
std::unique_ptr<Object> open_object(Service& service, std::string_view key,
                                    const OpenOptions& options, Call& call);

// The ETag or generation of an object that open_object() gave. May be empty.
const std::string& version_of(const Object& object);

}  // namespace headrace::remote
