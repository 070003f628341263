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

// Translates one Request into libcurl's options and callbacks, and the result into a Response. Use
// it under NoFork.
class Transfer {
 public:
  // `authorities` is null without TLS.
  Transfer(CURL* easy, const Request& request, const CaBundle* authorities);
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;

  // Whether any callback has run since this was last called.
  bool made_progress() { return std::exchange(made_progress_, false); }
  // Rethrows any exception from a callback.
  Response finish(CURLcode result);

 private:
  void set_headers();
  void set_callbacks();
  void set_login();
  void keep_cookies();
  bool on_header(std::string_view line);
  bool on_body(std::string_view data);
  void describe_failure(CURLcode result);
  // Runs a callback and keeps its exception for finish(), since none may pass through libcurl.
  template <typename T, typename F>
  static T guarded(void* self, T on_failure, const F& callback);

  CURL* const easy_;
  const Request& request_;
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers_{nullptr, curl_slist_free_all};
  std::array<char, CURL_ERROR_SIZE> detail_{};
  CookieJar::Lines cookies_;  // The jar's contents when the transfer began.
  Response response_;
  std::exception_ptr thrown_;
  std::uint64_t sent_ = 0;
  int sends_ = 0;
  bool made_progress_ = false;
  bool head_done_ = false;
  bool aborted_ = false;
};

}  // namespace headrace::net
