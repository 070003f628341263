#include "store/http/http_store.h"

#include <algorithm>
#include <atomic>

#include "base/base64.h"
#include "base/fail.h"
#include "base/strings.h"
#include "store/auth/credentials.h"
#include "store/http/redirects.h"
#include "store/net/cookie_jar.h"
#include "store/remote/remote_object.h"

namespace headrace {
namespace {

// Ends a loop of redirects, and leaves enough for a login service.
constexpr int kMaxRedirects = 10;

bool has_authorization(const net::Headers& headers) {
  return std::ranges::count(headers, "authorization", &net::Headers::value_type::first) > 0;
}

class HttpService final : public remote::Service {
 public:
  HttpService(net::Url root, const remote::Options& options, const Location& location)
      : Service(options),
        root_(std::move(root)),
        credentials_([callback = location.credentials, token = options.text("token")] {
          return callback ? auth::callback_source(callback, auth::Scheme::bearer)
                          : auth::fixed_source({.token = token.value_or("")});
        }),
        behind_googles_cache_(net::host_of(root_.origin).ends_with("storage.googleapis.com")) {}

  StoreTraits traits() const override { return {.immutable = immutable()}; }
  std::string name(std::string_view key) const override { return root_.origin + path_of(key); }
  std::string identity() const override {
    return root_.origin + net::percent_encode(percent_decode(root_.path), "/");
  }

  net::Request download_request(std::string_view key, std::string_view version) const override {
    net::Request request{.origin = root_.origin,
                         .target = net::Url{.path = path_of(key), .query = root_.query}.target()};
    if (!version.empty()) request.headers.emplace_back("if-match", version);
    return request;
  }

  net::Response attempt(const net::Request& request, Call& call) override {
    const auto credentials = credentials_.get(call);
    net::Response response = send_following_redirects(request, *credentials, call);
    if (response.status != 401 || !credentials_.renew_rejected(credentials, call)) return response;
    call.counters().retries += 1;
    return send_following_redirects(request, *credentials_.get(call), call);
  }

  bool no_such_key(const net::Response& response) const override {
    return response.status == 404 || response.status == 410;
  }

 private:
  std::string path_of(std::string_view key) const {
    return key.empty() ? root_.path : root_.path + '/' + net::percent_encode(key, "/");
  }

  // The user's headers and credentials, which must go to no other origin than the root's.
  net::Headers private_headers(const auth::Credentials& credentials) const {
    net::Headers own = headers();
    if (has_authorization(own)) return own;
    if (!credentials.anonymous()) {
      own.emplace_back("authorization", "Bearer " + credentials.token);
    } else if (!root_.userinfo.empty()) {
      const char* const colon = root_.userinfo.find(':') == std::string::npos ? ":" : "";
      own.emplace_back("authorization",
                       "Basic " + to_base64(percent_decode(root_.userinfo) + colon));
    }
    return own;
  }

  // Sends the request once to `origin`, and follows no redirect.
  net::Response send_to(const std::string& origin, const std::string& target, net::Request request,
                        const auth::Credentials& credentials, Call& call) {
    request.origin = origin;
    request.target = target;
    if (origin == root_.origin) {
      std::ranges::copy(private_headers(credentials), std::back_inserter(request.headers));
    }
    request.netrc = !has_authorization(request.headers);
    request.cookies = &cookies_;
    if (!immutable()) {
      request.headers.emplace_back("cache-control", "no-cache");
      // A signed URL is not cached, and must not be changed.
      if (behind_googles_cache_ && target.find('?') == std::string::npos)
        request.target = net::with_cache_buster(request.target);
    }
    net::Response response = net::exchange(request, transport_, call);
    if (origin == root_.origin && !response.header("x-goog-generation").empty())
      behind_googles_cache_ = true;
    return response;
  }

  net::Response send_following_redirects(const net::Request& request,
                                         const auth::Credentials& credentials, Call& call) {
    if (const auto cached = redirects_.find(request, call)) {
      net::Response response =
          send_to(cached->origin, cached->target(), request, credentials, call);
      // The cached URL's signature may have expired, so after any other failure ask the server
      // again.
      if (response.ok() || response.transient) return response;
    }
    std::optional<net::Url> destination;
    auto lifetime = Clock::duration::max();
    for (int redirects = 0;; ++redirects) {
      const std::string origin = destination ? destination->origin : request.origin;
      net::Response response = send_to(origin, destination ? destination->target() : request.target,
                                       request, credentials, call);
      if (response.status / 100 != 3) {
        // A login redirects back to the original URL, which is not worth caching.
        const bool redirected =
            destination && origin + destination->target() != request.origin + request.target;
        redirects_.record(request.target, response.ok() && redirected ? destination : std::nullopt,
                          immutable() ? std::chrono::hours(24) : lifetime);
        return response;
      }
      lifetime = std::min(lifetime, RedirectCache::lifetime_of(response));
      destination = net::parse_url(response.redirect);
      if (!destination) {
        response.problem = "the redirect leads to no http(s) URL";
      } else if (origin.starts_with("https:") && destination->origin.starts_with("http:")) {
        response.problem = "the redirect leads from https to http";
      } else if (redirects == kMaxRedirects) {
        response.problem = "too many redirects";
      } else {
        continue;
      }
      return response;
    }
  }

  std::string advice(const net::Response& response) const override {
    if (response.status != 401 && response.status != 403) return {};
    return "Check the URL's password or signature, or the .netrc file, or give the option token.";
  }

  const net::Url root_;
  auth::CredentialCache credentials_;
  net::CookieJar cookies_;
  RedirectCache redirects_;
  std::atomic<bool> behind_googles_cache_;
};

class HttpStore final : public Store {
 public:
  HttpStore(net::Url root, const remote::Options& options, const Location& location)
      : server_(std::move(root), options, location) {}

  bool remote() const override { return true; }
  StoreTraits traits() const override { return server_.traits(); }
  std::string name(std::string_view key) const override { return server_.name(key); }
  std::string identity() const override { return server_.identity(); }

  std::unique_ptr<Object> open(std::string_view key, const OpenOptions& options,
                               Call& call) override {
    return remote::open_object(server_, key, options, call);
  }

  bool list(const ListOptions& /*options*/, FunctionRef<bool(const Entry&)> /*visit*/,
            Call& /*call*/) override {
    return false;
  }

  std::unique_ptr<Draft> draft(std::string_view /*key*/, const DraftOptions& /*options*/,
                               Call& /*call*/) override {
    refuse();
  }

  bool erase(std::string_view /*key*/, const Expect& /*expect*/, Call& /*call*/) override {
    refuse();
  }

  void erase_folder(std::string_view /*folder*/,
                    FunctionRef<bool(std::string_view)> /*should_erase*/, Call& /*call*/) override {
    refuse();
  }

 private:
  [[noreturn]] void refuse() const {
    fail(ErrorKind::permission,
         "{}: an http(s) location can only be read. Write to a bucket as s3:// or gs://.",
         name(""));
  }

  HttpService server_;
};

}  // namespace

std::shared_ptr<Store> open_http_store(const Location& location) {
  auto root = net::parse_url(location.url);
  // The text is not quoted, since it is unclear which part of it is the password.
  if (!root) fail(ErrorKind::invalid_argument, "the http(s) URL has no valid host and port");
  while (root->path.ends_with('/')) root->path.pop_back();
  const remote::Options options(root->origin + root->path, location.options, {"token"});
  return std::make_shared<HttpStore>(std::move(*root), options, location);
}

}  // namespace headrace
