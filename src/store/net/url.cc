#include "store/net/url.h"

#include <fmt/format.h>
#include <algorithm>

#include "base/os/os.h"
#include "base/strings.h"

namespace headrace::net {
namespace {

constexpr std::string_view kLegalInUrl = "%/:@!$&'()*+,;=?";

bool is_unreserved(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '-' ||
         c == '.' || c == '_' || c == '~';
}

bool is_host(std::string_view host) {
  if (host.size() > 2 && host.starts_with('[') && host.ends_with(']')) {
    return host.find_first_not_of("0123456789abcdef:.", 1) == host.size() - 1;
  }
  return !host.empty() && std::ranges::all_of(host, is_unreserved);
}

// Removes and returns the end of `text` from the first `mark` on.
std::string_view cut_from(std::string_view& text, char mark) {
  const std::size_t at = std::min(text.find(mark), text.size());
  const std::string_view tail = text.substr(at);
  text = text.substr(0, at);
  return tail;
}

}  // namespace

std::optional<Url> parse_url(std::string_view text) {
  const std::string scheme = lowercase(text.substr(0, text.find("://")));
  if ((scheme != "http" && scheme != "https") || text.size() == scheme.size()) return std::nullopt;
  text.remove_prefix(scheme.size() + 3);

  Url url;
  cut_from(text, '#');
  url.query = percent_encode(cut_from(text, '?'), kLegalInUrl);
  url.path = percent_encode(cut_from(text, '/'), kLegalInUrl);
  if (const std::size_t at = text.rfind('@'); at != text.npos) {
    url.userinfo = text.substr(0, at);
    text.remove_prefix(at + 1);
  }
  const std::string typed = scheme + "://" + lowercase(text);
  const std::string_view host = host_of(typed);
  if (!is_host(host)) return std::nullopt;
  url.origin = scheme + "://" + std::string(host);
  if (host.size() == text.size()) return url;
  const auto port = parse_integer(text.substr(host.size() + 1));
  if (!port || *port < 1 || *port > 65535) return std::nullopt;
  if (*port != (scheme == "http" ? 80 : 443)) url.origin += ':' + std::to_string(*port);
  return url;
}

std::string_view authority_of(std::string_view origin) {
  return origin.substr(origin.find("://") + 3);
}

std::string_view host_of(std::string_view origin) {
  const std::string_view authority = authority_of(origin);
  return authority.ends_with(']') ? authority : authority.substr(0, authority.rfind(':'));
}

std::string percent_encode(std::string_view text, std::string_view keep) {
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  std::string result;
  result.reserve(text.size());
  for (const char c : text) {
    const auto code = static_cast<unsigned char>(c);
    if (is_unreserved(c) || keep.find(c) != keep.npos) {
      result += c;
    } else {
      result += {'%', kDigits[code / 16], kDigits[code % 16]};
    }
  }
  return result;
}

std::string with_cache_buster(std::string_view target) {
  return fmt::format("{}{}headrace={:016x}", target, target.find('?') == target.npos ? '?' : '&',
                     os::random_number());
}

std::string encode_parameters(const Parameters& parameters) {
  std::string result;
  for (const auto& [name, value] : parameters) {
    if (!result.empty()) result += '&';
    result += percent_encode(name) + '=' + percent_encode(value);
  }
  return result;
}

}  // namespace headrace::net
