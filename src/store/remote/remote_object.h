// The Object of every remote store.
//
// Invariants:
// - Opening an object pins the version that the first reply names. Each later reply is compared
//   with that version, and the request is also conditional on it where the server allows. A
//   mismatch throws ErrorKind::changed.
// - A broken transfer resumes where it stopped only under a strong ETag or a generation. Otherwise
//   it starts again, because its parts could be of different versions.
// - Reads use ranges until the server shows that it cannot serve them. The object is then fetched
//   whole, and a large one is kept in the scratch folder for later reads.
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

// The ETag or generation of an object that open_object() returned. May be empty.
const std::string& version_of(const Object& object);

}  // namespace headrace::remote
