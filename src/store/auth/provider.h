// Asking the files and services that issue credentials.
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
// Without the white space around it. `what` is the file's role, for the error.
std::string read_required_file(const std::string& path, std::string_view what);

// Unlike parse_json(), its error quotes none of the text.
Json parse_secret_json(std::string_view text, std::string_view what);
// Empty if the member is missing or no string.
std::string string_member(const Json& object, std::string_view key);

net::Request request_to(std::string method, std::string_view url, std::string_view what);
net::Request form_request(std::string_view url, const net::Parameters& form, std::string_view what);
// With retries.
net::Response ask(const net::Request& request, const net::TransportOptions& options, Call& call);
// How long to wait for a metadata service that may well not exist: at first, and once a bucket has
// refused an anonymous request.
inline constexpr auto kQuickProbe = std::chrono::seconds(1);
inline constexpr auto kPatientProbe = std::chrono::seconds(3);
// As ask(), never through a proxy. With `probe`, it gives up on a service that is silent for so
// long.
net::Response ask_metadata_service(net::Request request, std::optional<std::chrono::seconds> probe,
                                   Call& call);
[[noreturn]] void fail_to_get_credentials(std::string_view from, const net::Response& response);

}  // namespace headrace::auth
