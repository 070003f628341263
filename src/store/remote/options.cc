#include "store/remote/options.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <vector>

#include "base/fail.h"
#include "base/strings.h"
#include "base/suggestion.h"
#include "headrace/detail/typed_input.h"
#include "headrace/text.h"

namespace headrace::remote {
namespace {

constexpr std::string_view kHeaderOption = "header.";

// The headers that frame a request or say which bytes it is about. The user may not set them.
bool is_reserved_header(std::string_view name) {
  constexpr std::array kReserved = {"accept-encoding",
                                    "connection",
                                    "content-length",
                                    "content-md5",
                                    "content-range",
                                    "expect",
                                    "host",
                                    "range",
                                    "x-amz-content-sha256",
                                    "transfer-encoding",
                                    "x-amz-date"};
  return name.starts_with("if-") || std::ranges::count(kReserved, name) > 0;
}

}  // namespace

Options::Options(std::string name, StorageOptions values,
                 std::initializer_list<std::string_view> known)
    : name_(std::move(name)), values_(std::move(values)) {
  std::vector<std::string_view> all = known;
  for (const char* common :
       {"ca_bundle", "header.NAME", "immutable", "missing", "requests", "retries", "timeout"})
    all.emplace_back(common);
  std::ranges::sort(all);
  for (const auto& [key, value] : values_) {
    if (std::ranges::count(all, key) > 0 || key.starts_with(kHeaderOption)) continue;
    fail(ErrorKind::invalid_argument, "{}: there is no storage option '{}'.{} The options are {}.",
         name_, printable(key), did_you_mean(key, all), fmt::format("{}", fmt::join(all, ", ")));
  }
}

std::optional<std::string> Options::text(const std::string& key) const {
  const auto found = values_.find(key);
  if (found == values_.end() || found->second.empty()) return std::nullopt;
  return found->second;
}

std::optional<std::string> Options::path(const std::string& key) const {
  const auto value = text(key);
  return value ? std::optional(expand_home(*value)) : std::nullopt;
}

bool Options::flag(const std::string& key) const {
  const std::string value = lowercase(text(key).value_or("false"));
  if (value == "true" || value == "yes" || value == "1") return true;
  if (value == "false" || value == "no" || value == "0") return false;
  refuse(key, "true or false");
}

std::optional<std::string> Options::choice(const std::string& key,
                                           std::initializer_list<std::string_view> choices) const {
  auto value = text(key);
  if (value) value = lowercase(*value);
  if (value && std::ranges::find(choices, *value) == choices.end()) {
    refuse(key, fmt::format("{}", fmt::join(choices.begin(), choices.end(), " or ")));
  }
  return value;
}

net::TransportOptions Options::transport() const {
  net::TransportOptions options{.ca_bundle = path("ca_bundle").value_or("")};
  if (const auto value = text("retries")) {
    const auto count = parse_integer(*value);
    if (!count || *count < 0 || *count > 1000) refuse("retries", "a number from 0 to 1000");
    options.retries = static_cast<int>(*count);
  }
  options.waits_for_quota = !text("retries");
  if (const auto value = text("requests")) {
    const auto count = parse_integer(*value);
    if (!count || *count < 1 || *count > 100'000) refuse("requests", "a number from 1 to 100000");
    options.requests = static_cast<int>(*count);
  }
  if (const auto value = text("timeout")) {
    double seconds = 0;
    const char* const end = value->data() + value->size();
    const bool parsed = std::from_chars(value->data(), end, seconds).ptr == end;
    const bool in_range = seconds > 0 && seconds <= 86400;
    if (!parsed || !in_range) refuse("timeout", "a number of seconds above 0, up to 86400");
    options.timeout =
        std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(seconds));
  }
  return options;
}

net::Headers Options::headers() const {
  net::Headers headers;
  for (const auto& [key, value] : values_) {
    if (!key.starts_with(kHeaderOption) || value.empty()) continue;
    const std::string name = lowercase(key.substr(kHeaderOption.size()));
    if (name.empty() || net::percent_encode(name) != name)
      refuse(printable(key), "header.NAME, with a name such as Cache-Control");
    if (is_reserved_header(name)) refuse(key, "left out, since headrace sets that header itself");
    if (value.find_first_of(std::string_view("\r\n\0", 3)) != std::string::npos)
      refuse(key, "one line");
    if (std::ranges::count(headers, name, &net::Headers::value_type::first) > 0)
      refuse(key, "given once");
    headers.emplace_back(name, trim(value));
  }
  return headers;
}

void Options::refuse(const std::string& key, std::string_view wanted) const {
  fail(ErrorKind::invalid_argument, "{}: the storage option '{}' must be {}", name_, key, wanted);
}

net::Url parse_endpoint(std::string_view text, std::string_view what) {
  auto url = net::parse_url(text);
  if (!url || !url->userinfo.empty() || !url->query.empty()) {
    fail(ErrorKind::invalid_argument,
         "{} must be a URL such as https://host:port, without a password or a query", what);
  }
  while (url->path.ends_with('/')) url->path.pop_back();
  return *url;
}

}  // namespace headrace::remote
