#include "store/remote/service.h"

#include "base/fail.h"
#include "base/strings.h"

namespace headrace::remote {
namespace {

// Recognises how S3, Google and Azure say that a signed URL or a token has expired.
bool says_expired(const net::Response& response) {
  const std::string body = lowercase(response.body);
  return body.find("expire") != std::string::npos ||
         body.find("authenticationfailed") != std::string::npos;
}

// Accepts the one byte that was asked for, and aborts if the server sends the whole object.
class FirstByte final : public net::Sink {
  bool begin(const net::Response& head) override { return head.status == 206; }
  bool write(Bytes /*data*/) override { return true; }
};

}  // namespace

bool Service::means_absent(const net::Response& response, Call& call) {
  if (no_such_key(response)) return true;
  return forbidden_means_missing_ && denied(response) && !says_expired(response) &&
         can_still_read(call);
}

bool Service::can_still_read(Call& call) {
  const std::uint64_t denial = ++events_;
  const auto lock = checking_.take(call);
  if (last_good_check_ > denial) return true;
  std::optional<std::string> key;
  {
    const net::ForkSafeLock lock(readable_mutex_);
    key = readable_;
  }
  // Not even the metadata has been read, so no array values depend on the answer.
  if (!key) return true;
  const std::uint64_t check = ++events_;
  FirstByte sink;
  net::Request request = download_request(*key, "");
  request.headers.emplace_back("range", "bytes=0-0");
  request.sink = &sink;
  call.counters().read_requests += 1;
  const net::Response response = send(std::move(request), call);
  if (response.transient) fail_with(response, "read", *key);
  if (!response.ok() && response.status != 416 && !no_such_key(response)) return false;
  last_good_check_ = check;
  return true;
}

void Service::note_readable(std::string_view key) {
  // Our own temporary files may be erased at any time.
  if (!forbidden_means_missing_ || key.find(".headrace-") != std::string_view::npos) return;
  const net::ForkSafeLock lock(readable_mutex_);
  if (!readable_) readable_ = key;
}

void Service::forget_readable(std::string_view key) {
  const net::ForkSafeLock lock(readable_mutex_);
  if (readable_ == key) readable_.reset();
}

net::Response Service::send(net::Request request, Call& call,
                            FunctionRef<bool(const net::Response&)> is_valid) {
  return net::with_retries(transport_, call, [&](int failures) {
    request.failures = failures;
    net::Response response = attempt(request, call);
    if (response.ok() && !is_valid(response))
      response.mark_transient_failure("the reply is malformed");
    return response;
  });
}

net::Response Service::send(net::Request request, Call& call) {
  return send(std::move(request), call, [](const net::Response&) { return true; });
}

void Service::fail_with(const net::Response& response, std::string_view action,
                        std::string_view key) const {
  ErrorKind kind = ErrorKind::io;
  if (response.status == 404) kind = ErrorKind::not_found;
  if (response.status == 401 || response.status == 403 || response.status == 407 ||
      response.code == "ExpiredToken" || response.code == "InvalidToken") {
    kind = ErrorKind::permission;
  }
  std::string hint = advice(response);
  if (response.unreachable && response.transient) {
    hint = "Check the address, the network and any proxy.";
  } else if (response.transient) {
    kind = ErrorKind::io;
    hint = "Run this again later, or raise the option retries or timeout.";
  } else if (denied(response) &&
             (says_expired(response) || (action == "read" && forbidden_means_missing_))) {
    hint = "The signature or the credentials have expired. Renew them, and run this again.";
  } else if (action == "read" && denied(response)) {
    hint += " If this server answers so for absent keys, set the option missing=403.";
  }
  fail(kind, "{}: cannot {}: {}.{}{}", name(key), action, net::describe(response),
       hint.empty() ? "" : " ", hint);
}

}  // namespace headrace::remote
