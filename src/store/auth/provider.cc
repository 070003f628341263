#include "store/auth/provider.h"

#include "base/fail.h"
#include "base/os/os.h"
#include "base/strings.h"

namespace headrace::auth {

std::optional<std::string> read_file_if_present(const std::string& path) {
  // /dev/null is the usual way to switch such a file off.
  const auto status = os::status(path);
  if (!status || status->type != os::FileType::regular) return std::nullopt;
  if (status->size > 16 * kMiB) {
    fail(ErrorKind::invalid_argument, "{}: is too large to be a credentials file", path);
  }
  const auto file = os::File::open(path);
  if (!file) return std::nullopt;
  std::string text(file->status().size, '\0');
  text.resize(file->read(0, std::as_writable_bytes(std::span(text))));
  return text;
}

std::string read_required_file(const std::string& path, std::string_view what) {
  // Users sometimes give the secret itself instead of its path, and the error must not quote it.
  // "eyJ" starts a JSON Web Token.
  if (path.size() > 1024 || path.find_first_of("{\n") != path.npos || path.starts_with("eyJ")) {
    fail(ErrorKind::invalid_argument, "{} must be named by its path", what);
  }
  const auto text = read_file_if_present(path);
  if (!text) fail(ErrorKind::permission, "{}: {} does not exist", path, what);
  return std::string(trim(*text));
}

Json parse_secret_json(std::string_view text, std::string_view what) {
  Json value = Json::parse(text, nullptr, false);
  if (!value.is_object()) fail(ErrorKind::permission, "{} is not a JSON object", what);
  return value;
}

std::string string_member(const Json& object, std::string_view key) {
  const Json* const value = find_member(object, key);
  return value != nullptr && value->is_string() ? value->get<std::string>() : "";
}

net::Request request_to(std::string method, std::string_view url, std::string_view what) {
  const auto parsed = net::parse_url(url);
  if (!parsed) fail(ErrorKind::invalid_argument, "the address of {} is not an http(s) URL", what);
  return {.method = std::move(method), .origin = parsed->origin, .target = parsed->target()};
}

net::Request form_request(std::string_view url, const net::Parameters& form,
                          std::string_view what) {
  net::Request request = request_to("POST", url, what);
  request.headers = {{"content-type", "application/x-www-form-urlencoded"}};
  request.body.text = net::encode_parameters(form);
  return request;
}

net::Response send_with_retries(const net::Request& request, const net::TransportOptions& options,
                                Call& call) {
  net::TransportOptions limited = options;
  limited.retries = std::min(options.retries, 5);
  limited.waits_for_quota = false;
  return net::with_retries(limited, call,
                           [&](int) { return net::exchange(request, limited, call); });
}

net::Response query_metadata_service(net::Request request,
                                     std::optional<std::chrono::seconds> probe, Call& call) {
  request.direct = true;
  const net::TransportOptions options{.timeout = probe.value_or(std::chrono::seconds(5)),
                                      .retries = 4};
  return net::with_retries(options, call, [&](int) {
    net::Response response = net::exchange(request, options, call);
    if (probe && response.status == 0) response.transient = false;
    return response;
  });
}

void fail_to_get_credentials(std::string_view from, const net::Response& response) {
  fail(response.status == 0 || response.transient ? ErrorKind::io : ErrorKind::permission,
       "cannot get credentials from {}: {}", from, net::describe(response));
}

}  // namespace headrace::auth
