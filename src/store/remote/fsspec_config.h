#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace headrace::remote {

// The endpoint_url that fsspec's variables or configuration files give this protocol, such as "s3".
// Without it, a bucket on another server would be looked for at AWS or Google.
// The variables are read each time. The files are read once in a process, as fsspec reads them.
std::optional<std::string> fsspec_endpoint(std::string_view protocol);

}  // namespace headrace::remote
