#include "store/s3/sigv4.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/strings.h"
#include "store/net/crypto.h"
#include "store/net/url.h"

namespace headrace::s3 {
namespace {

std::string canonical_query(std::string_view query) {
  std::vector<std::pair<std::string_view, std::string_view>> pairs;
  for (const std::string_view pair : split(query, '&')) {
    const std::size_t equals = std::min(pair.find('='), pair.size());
    if (pair.empty()) continue;
    pairs.emplace_back(pair.substr(0, equals), pair.substr(std::min(equals + 1, pair.size())));
  }
  std::ranges::sort(pairs);
  std::string result;
  for (const auto& [name, value] : pairs) {
    result += fmt::format("{}{}={}", result.empty() ? "" : "&", name, value);
  }
  return result;
}

std::string canonical_value(std::string_view value) {
  std::string result;
  for (const char c : trim(value)) {
    if (c != ' ' || !result.ends_with(' ')) result += c;
  }
  return result;
}

}  // namespace

void sign(net::Request& request, const auth::Credentials& credentials, const SigningScope& scope,
          std::string_view payload_hash) {
  const std::string time = net::format_basic_time(scope.time);
  const std::string date = time.substr(0, 8);
  net::Headers& headers = request.headers;
  headers.emplace_back("host", net::authority_of(request.origin));
  headers.emplace_back("x-amz-date", time);
  if (!credentials.token.empty()) headers.emplace_back("x-amz-security-token", credentials.token);
  std::ranges::sort(headers);

  std::string lines;
  std::string names;
  for (const auto& [name, value] : headers) {
    lines += name + ':' + canonical_value(value) + '\n';
    names += (names.empty() ? "" : ";") + name;
  }
  const std::string_view target = request.target;
  const std::size_t mark = std::min(target.find('?'), target.size());
  const std::string canonical =
      fmt::format("{}\n{}\n{}\n{}\n{}\n{}", request.method, target.substr(0, mark),
                  canonical_query(target.substr(std::min(mark + 1, target.size()))), lines, names,
                  payload_hash);

  const std::string path = fmt::format("{}/{}/{}/aws4_request", date, scope.region, scope.service);
  std::string key = "AWS4" + credentials.secret_access_key;
  for (const std::string_view step : split(path, '/')) key = hmac_sha256(key, step);
  const std::string signature = hmac_sha256(
      key, fmt::format("AWS4-HMAC-SHA256\n{}\n{}\n{}", time, path, net::hex(sha256(canonical))));
  headers.emplace_back(
      "authorization",
      fmt::format("AWS4-HMAC-SHA256 Credential={}/{}, SignedHeaders={}, Signature={}",
                  credentials.access_key_id, path, names, net::hex(signature)));
}

}  // namespace headrace::s3
