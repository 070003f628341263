#include "store/remote/service.h"

#include "base/fail.h"

namespace headrace::remote {

net::Response Service::send(net::Request request, Call& call,
                            FunctionRef<bool(const net::Response&)> understood) {
  return net::with_retries(transport_, call, [&](int failures) {
    request.failures = failures;
    net::Response response = attempt(request, call);
    if (response.ok() && !understood(response)) response.spoil("the reply is malformed");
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
  std::string way_out = advice(response);
  if (response.unreachable && response.transient) {
    way_out = "Check the address, the network and any proxy.";
  } else if (response.transient) {
    kind = ErrorKind::io;
    way_out = "Run this again later, or raise the option retries or timeout.";
  } else if (action == "read" && denied(response)) {
    way_out += " If this server answers so for absent keys, set the option missing=403.";
  }
  fail(kind, "{}: cannot {}: {}.{}{}", name(key), action, net::describe(response),
       way_out.empty() ? "" : " ", way_out);
}

}  // namespace headrace::remote
