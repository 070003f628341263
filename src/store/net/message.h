// An HTTP request and its response.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/bytes.h"
#include "store/spool.h"

namespace headrace::net {

// Names are in lower case.
using Headers = std::vector<std::pair<std::string, std::string>>;

// A request's body: `text`, then `range` of `spool`, then `trailer`. Each may be empty.
struct Body {
  std::string text = {};
  const Spool* spool = nullptr;
  ByteRange range = {};
  std::string trailer = {};

  std::uint64_t size() const { return text.size() + range.size + trailer.size(); }
  // Copies bytes from `offset` on into `out`, and returns how many. Zero means the end.
  std::size_t read(std::uint64_t offset, MutableBytes out) const;
};

struct Response {
  int status = 0;  // Zero if the exchange broke down, even after the status line.
  Headers headers;
  std::string body;      // Unless a Sink took it.
  std::string redirect;  // The absolute URL that a Location header names.

  // What went wrong, safe to show to the user. `code` is the service's name for the error, such as
  // "NoSuchKey".
  std::string code;
  std::string problem;

  bool transient = false;    // Sending the request again may help.
  bool unreachable = false;  // This endpoint has never answered.
  bool progressed = false;   // Part of the work is done, so the retries start afresh.
  bool repeated = false;     // The request went out before, and may have taken effect then.
  bool anonymous = false;    // It carried no credentials.

  bool ok() const { return status >= 200 && status < 300; }
  // Empty if there is none.
  std::string_view header(std::string_view name) const;
  // Turns this response into a failure that is worth retrying.
  void mark_transient_failure(std::string why);
};

// Receives the body of a successful response. Either method can return false to abort the transfer,
// which does not count as a failure. They run under NoFork, and may throw.
class Sink {
 public:
  virtual ~Sink() = default;
  virtual bool begin(const Response& head) = 0;
  virtual bool write(Bytes data) = 0;
};

class CookieJar;

struct Request {
  std::string method = "GET";
  std::string origin = {};  // As in Url.
  std::string target = {};  // Path and query, encoded.
  Headers headers = {};
  Body body = {};
  Sink* sink = nullptr;
  bool decode = false;  // Undo the Content-Encoding.
  bool direct = false;  // Never through a proxy.
  bool pinned = false;  // It reads more of an object that is already open.
  bool netrc = false;   // Log in as the user's .netrc says for this host.
  CookieJar* cookies = nullptr;
  int failures = 0;  // How many earlier attempts have failed.
};

// If the response's RateLimit headers say that a quota is exhausted, the time until it resets.
// Otherwise zero.
std::chrono::seconds quota_wait(const Response& response);

// Makes a server's text fit for an error message: short, printable, and without any of `secrets`.
std::string sanitise_server_text(std::string_view text, const std::vector<std::string>& secrets);
// Such as "HTTP 403 AccessDenied: Access Denied", or why there was no answer.
std::string describe(const Response& response);

}  // namespace headrace::net
