#include "store/net/connection.h"

#include <algorithm>
#include <optional>

#include "base/fail.h"
#include "base/per_process.h"
#include "store/net/crypto.h"
#include "store/net/fork_safety.h"
#include "store/net/transfer.h"

namespace headrace::net {
namespace {

// How often a waiting transfer checks for an interrupt and for its timeout.
constexpr int kPollMilliseconds = 50;

struct Library {
  std::once_flag started;
};

[[noreturn]] void fail_to_start() {
  fail(ErrorKind::io, "cannot set up a connection. Too many open files? See ulimit -n.");
}

}  // namespace

// The multi interface runs just one transfer here. Unlike curl_easy_perform(), it returns as often
// as we like, so that interrupts are noticed and the waiting can happen outside NoFork.
struct Connection::Handles {
  CURLM* multi = nullptr;
  CURL* easy = nullptr;
  std::optional<CaBundle> authorities;
  // Kept until the handles are gone, since libcurl may call back while it shuts down.
  std::optional<Transfer> transfer;

  ~Handles() {
    const NoFork no_fork;
    if (multi != nullptr && easy != nullptr) curl_multi_remove_handle(multi, easy);
    curl_easy_cleanup(easy);
    if (multi != nullptr) curl_multi_cleanup(multi);
  }

  // Transfers what it can without blocking. Returns the result once the transfer has ended.
  std::optional<CURLcode> advance() const {
    const NoFork no_fork;
    int count = 0;
    if (curl_multi_perform(multi, &count) != CURLM_OK) fail_to_start();
    const CURLMsg* const message = curl_multi_info_read(multi, &count);
    return message != nullptr ? std::optional(message->data.result) : std::nullopt;
  }
};

Connection::Connection(std::string ca_bundle)
    : ca_bundle_(std::move(ca_bundle)), handles_(std::make_unique<Handles>()) {
  auto& library = per_process<Library>();
  const NoFork no_fork;
  std::call_once(library.started, [] {
    start_crypto();
    curl_global_init(CURL_GLOBAL_DEFAULT);
  });
  handles_->multi = curl_multi_init();
  handles_->easy = curl_easy_init();
  if (handles_->multi == nullptr || handles_->easy == nullptr) fail_to_start();
  curl_multi_setopt(handles_->multi, CURLMOPT_MAXCONNECTS, 1L);
}

Connection::~Connection() = default;

Response Connection::exchange(const Request& request, Clock::duration stall_timeout, Call& call) {
  Handles& curl = *handles_;
  std::optional<NoFork> no_fork(std::in_place);
  if (!curl.authorities && request.origin.starts_with("https:"))
    curl.authorities = CaBundle::find(ca_bundle_);
  Transfer& transfer =
      curl.transfer.emplace(curl.easy, request, curl.authorities ? &*curl.authorities : nullptr);
  if (curl_multi_add_handle(curl.multi, curl.easy) != CURLM_OK) fail_to_start();
  no_fork.reset();

  longest_stall_ = {};
  std::optional<CURLcode> result;
  for (auto last_progress = Clock::now();;) {
    result = curl.advance();
    const auto now = Clock::now();
    longest_stall_ = std::max(longest_stall_, now - last_progress);
    if (transfer.made_progress()) last_progress = now;
    if (result || now - last_progress > stall_timeout) break;
    call.check();
    if (curl_multi_poll(curl.multi, nullptr, 0, kPollMilliseconds, nullptr) != CURLM_OK) {
      fail_to_start();
    }
  }

  no_fork.emplace();
  curl_multi_remove_handle(curl.multi, curl.easy);
  Response response = transfer.finish(result.value_or(CURLE_OPERATION_TIMEDOUT));
  if (!result) {
    response.problem = fmt::format("timed out: the server was silent for {:.3g} s",
                                   std::chrono::duration<double>(stall_timeout).count());
  }
  return response;
}

}  // namespace headrace::net
