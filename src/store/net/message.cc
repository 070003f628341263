#include "store/net/message.h"

#include <algorithm>

#include "base/strings.h"
#include "headrace/text.h"
#include "store/net/url.h"

namespace headrace::net {

std::size_t Body::read(std::uint64_t offset, MutableBytes out) const {
  const auto copy_from = [&](std::string_view from) {
    return from.copy(reinterpret_cast<char*>(out.data()), out.size(), offset);
  };
  if (offset < text.size()) return copy_from(text);
  offset -= text.size();
  if (offset < range.size) {
    out = out.first(std::min<std::uint64_t>(out.size(), range.size - offset));
    spool->read(range.offset + offset, out);
    return out.size();
  }
  offset -= range.size;
  return copy_from(trailer);
}

std::string_view Response::header(std::string_view name) const {
  const auto found = std::ranges::find(headers, name, &Headers::value_type::first);
  return found == headers.end() ? std::string_view() : found->second;
}

void Response::mark_transient_failure(std::string why) {
  status = 0;
  problem = std::move(why);
  transient = true;
}

// The drafts of the RateLimit standard have three forms: `"name";r=0;t=9` for each quota,
// `remaining=0, reset=9`, and separate RateLimit-Remaining and RateLimit-Reset headers.
std::chrono::seconds quota_wait(const Response& response) {
  constexpr std::int64_t kDay = 86'400;
  std::string text(response.header("ratelimit"));
  if (text.empty() && response.header("ratelimit-remaining") == "0")
    text = "r=0,t=" + std::string(response.header("ratelimit-reset"));
  std::ranges::replace(text, ';', ',');
  std::int64_t wait = 0;
  std::int64_t remaining = -1;
  std::int64_t reset = -1;
  for (const std::string_view item : split(text, ',')) {
    const auto halves = split(trim(item), '=');
    const std::int64_t number = parse_integer(halves.back()).value_or(-1);
    if (halves[0] == "r" || halves[0] == "remaining") remaining = number;
    if (halves[0] == "t" || halves[0] == "reset") reset = number;
    if (remaining < 0 || reset < 0) continue;
    if (remaining == 0) wait = std::max(wait, std::min(reset, kDay));
    remaining = reset = -1;
  }
  return std::chrono::seconds(wait);
}

std::string sanitise_server_text(std::string_view text, const std::vector<std::string>& secrets) {
  constexpr std::size_t kMaxLength = 300;
  constexpr std::string_view kMask = "[hidden]";
  std::string result(trim(text));
  for (const std::string& secret : secrets) {
    if (secret.empty()) continue;
    for (const std::string& form : {secret, percent_encode(secret)}) {
      for (auto at = result.find(form); at != result.npos; at = result.find(form, at)) {
        result.replace(at, form.size(), kMask);
        at += kMask.size();
      }
    }
  }
  if (result.size() > kMaxLength) result.erase(kMaxLength).append("...");
  if (result.ends_with('.') && !result.ends_with("..")) result.pop_back();
  return printable(result);
}

std::string describe(const Response& response) {
  if (response.status == 0) return response.problem;
  std::string text = "HTTP " + std::to_string(response.status);
  if (!response.code.empty()) text += ' ' + response.code;
  if (!response.problem.empty()) text += ": " + response.problem;
  return text;
}

}  // namespace headrace::net
