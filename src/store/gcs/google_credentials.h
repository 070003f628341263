#pragma once

#include <optional>
#include <string>

#include "store/auth/credentials.h"
#include "store/net/transport.h"

namespace headrace::gcs {

// Google's application default credentials: `file` or GOOGLE_APPLICATION_CREDENTIALS, then gcloud's
// file, then the metadata server. Without any of them, requests are anonymous. With `only_named`, a
// source counts only if an option or a variable names it.
auth::Source find_google_source(const std::optional<std::string>& file, bool only_named,
                                const net::TransportOptions& transport);

}  // namespace headrace::gcs
