// What the AWS and Google credential providers share: reading secret files, and querying token and
// metadata services.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>

#include "base/json.h"
#include "runtime/call.h"
#include "store/net/message.h"
#include "store/net/transport.h"
#include "store/net/url.h"

namespace headrace::auth {

// Empty if there is no such file.
std::optional<std::string> read_file_if_present(const std::string& path);
// The file's text, without surrounding white space. `what` names the file's role, for errors.
std::string read_required_file(const std::string& path, std::string_view what);

// Unlike parse_json(), its error quotes none of the text.
Json parse_secret_json(std::string_view text, std::string_view what);
// Empty if the member is missing or is not a string.
std::string string_member(const Json& object, std::string_view key);

net::Request request_to(std::string method, std::string_view url, std::string_view what);
net::Request form_request(std::string_view url, const net::Parameters& form, std::string_view what);
// Sends the request with at most five retries.
net::Response send_with_retries(const net::Request& request, const net::TransportOptions& options,
                                Call& call);
// How long to wait for a metadata service that may not exist. The first probe is short, because it
// delays every program outside a cloud. The long one follows if a bucket refuses an anonymous
// request.
inline constexpr auto kShortProbeTimeout = std::chrono::seconds(1);
inline constexpr auto kLongProbeTimeout = std::chrono::seconds(3);
// Sends the request with retries, and never through a proxy. `probe` is a timeout after which a
// service that has not responded is given up without a retry.
net::Response query_metadata_service(net::Request request,
                                     std::optional<std::chrono::seconds> probe, Call& call);
[[noreturn]] void fail_to_get_credentials(std::string_view from, const net::Response& response);

}  // namespace headrace::auth
