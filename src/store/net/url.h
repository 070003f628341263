#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace headrace::net {

// The parts of an http(s) URL, still percent-encoded.
struct Url {
  std::string origin;    // Such as "https://example.org:8443": lower case, no default port.
  std::string userinfo;  // Secret.
  std::string path;      // Empty, or starts with '/'.
  std::string query;     // Empty, or starts with '?'. Secret.

  std::string target() const { return (path.empty() ? "/" : path) + query; }
};

// Escapes what a URL cannot hold, such as spaces, and drops any fragment. Empty if it is malformed.
std::optional<Url> parse_url(std::string_view text);

// An origin without its scheme, as in a Host header.
std::string_view authority_of(std::string_view origin);
// An origin without its scheme and port. An IPv6 address keeps its brackets.
std::string_view host_of(std::string_view origin);

// Escapes all but letters, digits, "-._~" and the characters in `keep`.
std::string percent_encode(std::string_view text, std::string_view keep = {});

// Adds a random query parameter, so that no HTTP cache can answer. Google serves a public bucket
// from a cache for up to an hour, whatever the request's headers say.
std::string with_cache_buster(std::string_view target);

using Parameters = std::vector<std::pair<std::string, std::string>>;
// "a=1&b=", for a query or a form.
std::string encode_parameters(const Parameters& parameters);

}  // namespace headrace::net
