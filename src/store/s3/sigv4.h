#pragma once

#include <string_view>

#include "store/auth/credentials.h"
#include "store/net/message.h"

namespace headrace::s3 {

struct SigningScope {
  std::string_view region;
  std::string_view service;
  net::WallTime time;
};

// Adds the headers of AWS Signature Version 4, which covers all that the request has by then. Its
// target must be escaped as percent_encode() does it; the path is signed as it is, as S3 wants.
void sign(net::Request& request, const auth::Credentials& credentials, const SigningScope& scope,
          std::string_view payload_hash);

}  // namespace headrace::s3
