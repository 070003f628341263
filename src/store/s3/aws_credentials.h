#pragma once

#include "store/auth/credentials.h"
#include "store/net/transport.h"
#include "store/s3/aws_config.h"

namespace headrace::s3 {

// The first source that is set up, in the order of AWS's own tools: the environment (unless the
// caller chose the profile), web identity, the profile, the container, the instance. Else
// anonymous.
auth::Source find_aws_source(const AwsConfig& config, bool profile_was_chosen,
                             const net::TransportOptions& transport);

}  // namespace headrace::s3
