#pragma once

#include <string>

#include "format/metadata.h"
#include "runtime/call.h"

namespace headrace {

// A shell command that has zarrs_reencode make `target` at `to` from the array at `from`.
std::string reencode_script(const Metadata& target, const std::string& from, const std::string& to,
                            const Call& call);

}  // namespace headrace
