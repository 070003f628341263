#include "store/net/transfer.h"

#include <algorithm>
#include <system_error>

#include "base/fail.h"
#include "base/os/os.h"
#include "base/strings.h"
#include "headrace/text.h"

namespace headrace::net {
namespace {

// Larger buffers save system calls, but every connection has its own. TLS has further buffers, and
// yields only 16 KiB at a time, so it gains nothing from a large one.
constexpr long kReceiveBuffer = 128 * kKiB;
constexpr long kTlsReceiveBuffer = 32 * kKiB;
constexpr long kSendBuffer = 64 * kKiB;
// From this size on, a body waits for "100 Continue", because a refusal in the middle of an upload
// looks like a connection reset. Smaller bodies save the round trip.
constexpr std::uint64_t kExpectContinueThreshold = 4 * kMiB;
// These bound the memory that a server can make us use: for an error's body, for a body without a
// Sink, such as a page of a listing, and for headers.
constexpr std::size_t kMaxErrorBody = 32 * kKiB;
constexpr std::size_t kMaxTextBody = 16 * kMiB;
constexpr std::size_t kMaxHeaders = 512;

bool is_transient(int status) {
  return status == 408 || status == 429 || (status >= 500 && status != 501 && status != 505);
}

}  // namespace

template <typename T, typename F>
T Transfer::guarded(void* self, T on_failure, const F& callback) {
  auto& transfer = *static_cast<Transfer*>(self);
  transfer.made_progress_ = true;
  try {
    return callback(transfer);
  } catch (...) {
    transfer.thrown_ = std::current_exception();
    return on_failure;
  }
}

Transfer::Transfer(CURL* easy, const Request& request, const CaBundle* authorities)
    : easy_(easy), request_(request) {
  curl_easy_reset(easy_);
  curl_easy_setopt(easy_, CURLOPT_URL, (request.origin + request.target).c_str());
  curl_easy_setopt(easy_, CURLOPT_PATH_AS_IS, 1L);
  // HTTP/2 would add large windows to each connection, and nothing is multiplexed.
  curl_easy_setopt(easy_, CURLOPT_HTTP_VERSION, static_cast<long>(CURL_HTTP_VERSION_1_1));
  curl_easy_setopt(easy_, CURLOPT_NOSIGNAL, 1L);
  // With this, aborting a transfer does not wait for a DNS lookup to end.
  curl_easy_setopt(easy_, CURLOPT_QUICK_EXIT, 1L);
  curl_easy_setopt(easy_, CURLOPT_BUFFERSIZE,
                   authorities != nullptr ? kTlsReceiveBuffer : kReceiveBuffer);
  curl_easy_setopt(easy_, CURLOPT_UPLOAD_BUFFERSIZE, kSendBuffer);
  curl_easy_setopt(easy_, CURLOPT_EXPECT_100_TIMEOUT_MS, 250L);
  curl_easy_setopt(easy_, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
  curl_easy_setopt(easy_, CURLOPT_ERRORBUFFER, detail_.data());
  if (request.direct) curl_easy_setopt(easy_, CURLOPT_PROXY, "");
  if (request.decode) curl_easy_setopt(easy_, CURLOPT_ACCEPT_ENCODING, "");
  if (request.method == "HEAD") {
    curl_easy_setopt(easy_, CURLOPT_NOBODY, 1L);
  } else if (request.method != "GET") {
    curl_easy_setopt(easy_, CURLOPT_CUSTOMREQUEST, request.method.c_str());
  }
  if (request.method == "PUT" || request.method == "POST") {
    curl_easy_setopt(easy_, CURLOPT_UPLOAD, 1L);
    curl_easy_setopt(easy_, CURLOPT_INFILESIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
  }
  set_headers();
  set_callbacks();
  set_login();
  if (authorities != nullptr) apply_ca_bundle(*authorities, easy_);
}

void Transfer::set_headers() {
  const auto add = [&](const std::string& line) {
    curl_slist* const list = curl_slist_append(headers_.get(), line.c_str());
    if (list == nullptr) throw std::bad_alloc();
    if (!headers_) headers_.reset(list);
  };
  for (const auto& [name, value] : request_.headers) {
    if (value.find_first_of(std::string_view("\r\n\0", 3)) != value.npos) {
      fail(ErrorKind::invalid_argument, "the value for the header '{}' holds a line break", name);
    }
    add(fmt::format("{}: {}", name, value));
  }
  if (std::ranges::count(request_.headers, "user-agent", &Headers::value_type::first) == 0)
    add(fmt::format("user-agent: headrace/{}", version()));
  add(request_.body.size() >= kExpectContinueThreshold ? "expect: 100-continue" : "expect:");
  if (!request_.decode) add("accept-encoding: identity");
  curl_easy_setopt(easy_, CURLOPT_HTTPHEADER, headers_.get());
}

void Transfer::set_callbacks() {
  using std::size_t;
  const curl_write_callback header = [](char* data, size_t, size_t size, void* self) {
    return guarded<size_t>(self, 0,
                           [&](Transfer& t) { return t.on_header({data, size}) ? size : 0; });
  };
  const curl_write_callback body = [](char* data, size_t, size_t size, void* self) {
    return guarded<size_t>(self, 0,
                           [&](Transfer& t) { return t.on_body({data, size}) ? size : 0; });
  };
  const curl_read_callback read = [](char* data, size_t, size_t size, void* self) {
    return guarded<size_t>(self, CURL_READFUNC_ABORT, [&](Transfer& t) {
      size = t.request_.body.read(t.sent_, std::as_writable_bytes(std::span(data, size)));
      t.sent_ += size;
      return size;
    });
  };
  // libcurl sends a request again by itself when a connection that it kept turns out to be dead.
  const curl_seek_callback seek = [](void* self, curl_off_t offset, int) {
    static_cast<Transfer*>(self)->sent_ = static_cast<std::uint64_t>(offset);
    return CURL_SEEKFUNC_OK;
  };
  const curl_prereq_callback connected = [](void* self, char*, char*, int, int) {
    return guarded<int>(self, CURL_PREREQFUNC_ABORT, [](Transfer& t) {
      ++t.sends_;
      return CURL_PREREQFUNC_OK;
    });
  };
  const curl_sockopt_callback opened = [](void*, curl_socket_t socket, curlsocktype) {
    os::set_close_on_exec(socket);
    return CURL_SOCKOPT_OK;
  };
  curl_easy_setopt(easy_, CURLOPT_HEADERFUNCTION, header);
  curl_easy_setopt(easy_, CURLOPT_HEADERDATA, this);
  curl_easy_setopt(easy_, CURLOPT_WRITEFUNCTION, body);
  curl_easy_setopt(easy_, CURLOPT_WRITEDATA, this);
  curl_easy_setopt(easy_, CURLOPT_READFUNCTION, read);
  curl_easy_setopt(easy_, CURLOPT_READDATA, this);
  curl_easy_setopt(easy_, CURLOPT_SEEKFUNCTION, seek);
  curl_easy_setopt(easy_, CURLOPT_SEEKDATA, this);
  curl_easy_setopt(easy_, CURLOPT_PREREQFUNCTION, connected);
  curl_easy_setopt(easy_, CURLOPT_PREREQDATA, this);
  curl_easy_setopt(easy_, CURLOPT_SOCKOPTFUNCTION, opened);
}

void Transfer::set_login() {
  // The handle keeps cookies through a reset, and may last have served another store.
  curl_easy_setopt(easy_, CURLOPT_COOKIELIST, "ALL");
  if (request_.cookies != nullptr) {
    curl_easy_setopt(easy_, CURLOPT_COOKIEFILE, "");
    cookies_ = request_.cookies->lines();
    for (const std::string& line : cookies_)
      curl_easy_setopt(easy_, CURLOPT_COOKIELIST, line.c_str());
  }
  if (!request_.netrc) return;
  curl_easy_setopt(easy_, CURLOPT_NETRC, static_cast<long>(CURL_NETRC_OPTIONAL));
  if (const auto path = os::environment("NETRC"))
    curl_easy_setopt(easy_, CURLOPT_NETRC_FILE, path->c_str());
}

void Transfer::keep_cookies() {
  if (request_.cookies == nullptr || response_.header("set-cookie").empty()) return;
  curl_slist* first = nullptr;
  curl_easy_getinfo(easy_, CURLINFO_COOKIELIST, &first);
  const std::unique_ptr<curl_slist, void (*)(curl_slist*)> owned(first, curl_slist_free_all);
  CookieJar::Lines now;
  for (const curl_slist* each = first; each != nullptr; each = each->next) now.emplace(each->data);
  request_.cookies->update(cookies_, now);
}

bool Transfer::on_header(std::string_view line) {
  if (head_done_) return true;  // A trailer.
  line = trim(line);
  if (line.starts_with("HTTP/")) {
    response_.headers.clear();
    const std::string_view status = line.substr(line.find(' ') + 1, 3);
    response_.status = static_cast<int>(parse_integer(status).value_or(0));
  } else if (const std::size_t colon = line.find(':'); colon != line.npos) {
    if (response_.headers.size() == kMaxHeaders) return false;
    response_.headers.emplace_back(lowercase(line.substr(0, colon)), trim(line.substr(colon + 1)));
  } else if (line.empty() && response_.status >= 200) {
    head_done_ = true;
    if (response_.ok() && request_.sink != nullptr) aborted_ = !request_.sink->begin(response_);
  }
  return !aborted_;
}

bool Transfer::on_body(std::string_view data) {
  if (!head_done_) return false;
  if (!response_.ok()) {
    response_.body += data.substr(0, kMaxErrorBody - response_.body.size());
    aborted_ = response_.body.size() == kMaxErrorBody;
  } else if (request_.sink != nullptr) {
    aborted_ = !request_.sink->write(as_bytes(data));
  } else {
    if (response_.body.size() + data.size() > kMaxTextBody) return false;
    response_.body += data;
  }
  return !aborted_;
}

Response Transfer::finish(CURLcode result) {
  if (thrown_) std::rethrow_exception(thrown_);
  keep_cookies();
  response_.repeated = sends_ > 1;
  // A server that refuses an upload may close the connection while we are still sending.
  const bool refused = result == CURLE_SEND_ERROR && head_done_ && response_.status >= 400;
  if (result == CURLE_OK && !head_done_) result = CURLE_GOT_NOTHING;
  if (result != CURLE_OK && !aborted_ && !refused) {
    describe_failure(result);
    return std::move(response_);
  }
  response_.transient = is_transient(response_.status);
  const char* url = nullptr;
  curl_easy_getinfo(easy_, CURLINFO_REDIRECT_URL, &url);
  if (url != nullptr) response_.redirect = url;
  return std::move(response_);
}

// libcurl's detailed messages can quote URLs, a proxy's password included, so few are passed on.
void Transfer::describe_failure(CURLcode result) {
  long system_code = 0;
  long proxy_status = 0;
  curl_easy_getinfo(easy_, CURLINFO_OS_ERRNO, &system_code);
  curl_easy_getinfo(easy_, CURLINFO_HTTP_CONNECTCODE, &proxy_status);
  response_.mark_transient_failure(curl_easy_strerror(result));
  response_.unreachable = sends_ == 0;
  if (proxy_status >= 300) {
    response_.problem = fmt::format("the proxy answered HTTP {}", proxy_status);
    response_.transient = is_transient(static_cast<int>(proxy_status));
    return;
  }
  switch (result) {
    case CURLE_PEER_FAILED_VERIFICATION:
      response_.problem = fmt::format(
          "the server's certificate cannot be verified ({}). If its authority is a private one, "
          "name it with the option ca_bundle or with SSL_CERT_FILE",
          sanitise_server_text(detail_.data(), {}));
      [[fallthrough]];
    case CURLE_SSL_CACERT_BADFILE:
    case CURLE_URL_MALFORMAT:
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_BAD_CONTENT_ENCODING:
      response_.transient = false;
      break;
    case CURLE_COULDNT_CONNECT:
    case CURLE_SEND_ERROR:
    case CURLE_RECV_ERROR:
      if (system_code == 0) break;
      response_.problem +=
          " (" + std::system_category().message(static_cast<int>(system_code)) + ')';
      break;
    case CURLE_PARTIAL_FILE:
      response_.problem = "the reply was cut short";
      break;
    case CURLE_WRITE_ERROR:
      response_.problem = "the reply is malformed or too long";
      break;
    default:
      break;
  }
}

}  // namespace headrace::net
