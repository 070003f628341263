#pragma once

#include <curl/curl.h>

#include <array>
#include <exception>
#include <memory>
#include <string>
#include <utility>

#include "store/net/certificates.h"
#include "store/net/cookie_jar.h"
#include "store/net/message.h"

namespace headrace::net {

// Translates one request into libcurl's options and callbacks, and what they saw into a response.
// Use it under NoFork.
class Transfer {
 public:
  // `authorities` is null without TLS.
  Transfer(CURL* easy, const Request& request, const CaBundle* authorities);
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;

  // Whether anything has moved since the last time.
  bool moved() { return std::exchange(moved_, false); }
  // Throws what a callback threw.
  Response finish(CURLcode result);

 private:
  void set_headers();
  void set_callbacks();
  void set_ca_bundle();
  void set_login();
  void keep_cookies();
  bool on_header(std::string_view line);
  bool on_body(std::string_view data);
  void explain(CURLcode result);
  // No exception may pass through libcurl.
  template <typename T, typename F>
  static T guarded(void* self, T on_failure, const F& callback);

  CURL* const easy_;
  const Request& request_;
  const CaBundle* const authorities_;
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers_{nullptr, curl_slist_free_all};
  std::array<char, CURL_ERROR_SIZE> detail_{};
  CookieJar::Lines cookies_;  // Those that it began with.
  Response response_;
  std::exception_ptr thrown_;
  std::uint64_t sent_ = 0;
  int sends_ = 0;
  bool moved_ = false;
  bool head_done_ = false;
  bool hung_up_ = false;
};

}  // namespace headrace::net
