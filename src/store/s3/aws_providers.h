// The programs and services that issue temporary AWS credentials.
#pragma once

#include <optional>
#include <string>

#include "store/auth/credentials.h"
#include "store/net/transport.h"

namespace headrace::s3 {

struct Role {
  std::string arn;
  // These may be empty.
  std::string session_name = {};
  std::string external_id = {};
  std::string duration_seconds = {};
};

// Where the Security Token Service is.
struct Sts {
  std::string url;
  std::string region;
  net::TransportOptions transport;
};

// Runs `command` without a shell.
auth::Source process_source(const std::string& command, const std::string& profile);
auth::Source web_identity_source(const Role& role, const std::string& token_file, const Sts& sts);
auth::Source assumed_role_source(const Role& role, auth::Source base, const Sts& sts);
// Empty unless the environment names a container's endpoint.
std::optional<auth::Source> container_source();
// Gives anonymous credentials where there is no instance role. Empty if it is switched off.
std::optional<auth::Source> instance_source();

}  // namespace headrace::s3
