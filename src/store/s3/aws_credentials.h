#pragma once

#include "store/auth/credentials.h"
#include "store/net/transport.h"
#include "store/s3/aws_config.h"

namespace headrace::s3 {

// The first source of credentials that is configured, in the order of AWS's own tools: the
// environment, web identity, the profile, the container, the EC2 instance. If the user chose a
// profile, the first two are skipped. Without any source, requests are anonymous.
auth::Source find_aws_source(const AwsConfig& config, bool profile_was_chosen,
                             const net::TransportOptions& transport);

}  // namespace headrace::s3
