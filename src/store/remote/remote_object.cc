#include "store/remote/remote_object.h"

#include <algorithm>
#include <atomic>

#include "base/fail.h"
#include "store/net/fork_safety.h"
#include "store/net/wall_time.h"
#include "store/remote/download.h"

namespace headrace::remote {
namespace {

using Style = Download::Style;
using AbortReason = Download::AbortReason;

// If the server only sends whole objects, one up to this size is fetched again for each read. A
// larger one is copied to the scratch folder once.
constexpr std::uint64_t kLocalCopyThreshold = 256 * kKiB;
// Each copy holds a file descriptor and disk space. Beyond this many in the process, large objects
// are fetched again too.
constexpr int kMaxLocalCopies = 64;
constinit std::atomic<int> live_copies = 0;

net::Response run_download(Service& service, Download& download, std::string_view key,
                           bool conditional, int failures, Call& call) {
  net::Request request = download.request(key, conditional);
  request.failures = failures;
  net::Response response = service.attempt(request, call);
  download.finish(response);
  call.counters().bytes_read += download.received();
  return response;
}

class RemoteObject final : public Object {
 public:
  RemoteObject(Service& service, std::string_view key, Version version, Style style)
      : service_(service), key_(key), version_(std::move(version)), style_(style) {}
  ~RemoteObject() override {
    if (copy_) --live_copies;
  }

  const Version& pinned() const { return version_; }
  std::uint64_t size() const override { return version_.size.value_or(0); }

  std::string tag() const override { return version_.tag + version_.modified; }
  bool checks_version() const override {
    return version_.strong() && style_ == Style::ranged && !version().empty();
  }

  std::string version() const override {
    if (version_.strong() && service_.traits().modified_is_upload_time) return version_.tag;
    // A web server often derives its ETags from a file's size and its time in seconds, so a file
    // that has just been modified could share its tag with its replacement.
    const auto known = dates();
    if (known ? !known->is_old_enough() : !version_.strong()) return {};
    return fmt::format("{} {}", tag(), size());
  }

  std::optional<Dates> dates() const override {
    const auto modified = net::parse_http_time(version_.modified);
    const auto opened = net::parse_http_time(version_.date);
    if (!modified || !opened) return std::nullopt;
    const auto seconds = [](net::WallTime time) {
      return std::chrono::floor<std::chrono::seconds>(time).time_since_epoch().count();
    };
    return Dates{seconds(*modified), seconds(*opened)};
  }

  void read(std::uint64_t offset, MutableBytes out, Call& call) const override {
    HEADRACE_ASSERT(offset + out.size() <= size());
    const bool partial = size() > kLocalCopyThreshold && out.size() < size();
    Window window{offset, out};
    while (!window.out.empty()) {
      Style style = style_;
      if (style != Style::ranged && partial) {
        if (const Spool* copy = local_copy(call)) return copy->read(window.offset, window.out);
      }
      if (style == Style::ranged && partial) style = Style::only_ranged;
      fetch(window, style, call);
    }
  }

 private:
  // Fetches into the window, and removes what it has filled from its front. Returns false if the
  // server needs another style of request.
  bool fetch(Window& window, Style style, Call& call) const {
    call.counters().read_requests += 1;
    AbortReason abort_reason = AbortReason::none;
    bool conditional = version_.strong() && !service_.lacks.read_conditions;
    bool names_version = false;
    const auto attempt = [&](int failures) {
      Download download(service_, window, style, &version_);
      net::Response reply = run_download(service_, download, key_, conditional, failures, call);
      abort_reason = download.abort_reason();
      names_version = !download.version().tag.empty();
      // A broken transfer resumes where it stopped, if the bytes are sure to be of one version.
      const bool can_resume = version_.strong() && download.filled() < window.out.size();
      if (abort_reason == AbortReason::none && (reply.ok() || can_resume)) {
        window.offset += download.filled();
        window.out = window.out.subspan(download.filled());
        reply.progressed = download.filled() > 0;
      }
      return reply;
    };
    auto response = net::with_retries(service_.transport(), call, attempt);
    if (conditional &&
        (response.status == 400 || response.status == 412 || response.status == 501)) {
      // Some servers reject a condition that holds. Try without it, and rely on the reply's own
      // tag.
      conditional = false;
      response = net::with_retries(service_.transport(), call, attempt);
      if (response.ok() && !names_version) abort_reason = AbortReason::changed;
      if (response.ok() && abort_reason == AbortReason::none) service_.lacks.read_conditions = true;
    }
    if (abort_reason == AbortReason::changed || response.status == 416 ||
        service_.means_absent(response, call)) {
      fail(ErrorKind::changed, "{}: was replaced or erased while it was being read",
           service_.name(key_));
    }
    if (!response.ok()) service_.fail_with(response, "read", key_);
    // The style only moves from ranged to whole to decoded, so the caller's loop ends.
    if (abort_reason == AbortReason::needs_decoding) style_ = Style::decoded;
    if (Style ranged = Style::ranged; abort_reason == AbortReason::needs_whole) {
      style_.compare_exchange_strong(ranged, Style::whole);
    }
    return abort_reason == AbortReason::none;
  }

  // The whole object in the scratch folder, downloaded on first use. Null if there are too many
  // copies.
  const Spool* local_copy(Call& call) const {
    if (const Spool* copy = ready_copy_) return copy;
    if (live_copies >= kMaxLocalCopies) return nullptr;
    const auto lock = copying_.take(call);
    while (ready_copy_ == nullptr) {
      auto copy = std::make_unique<Spool>(call, /*memory_limit=*/0);
      Window window{.copy = copy.get()};
      if (!fetch(window, style_, call)) continue;
      ++live_copies;
      copy_ = std::move(copy);
      ready_copy_ = copy_.get();
    }
    return ready_copy_;
  }

  Service& service_;
  const std::string key_;
  const Version version_;
  mutable std::atomic<Style> style_;
  mutable net::ForkSafeMutex copying_;  // Guards copy_.
  mutable std::unique_ptr<Spool> copy_;
  mutable std::atomic<const Spool*> ready_copy_ = nullptr;
};

}  // namespace

std::unique_ptr<Object> open_object(Service& service, std::string_view key,
                                    const OpenOptions& options, Call& call) {
  if (!service.is_object_key(key)) return nullptr;
  for (Style style = Style::ranged;;) {
    // Without suffix ranges, the first request only asks for the size.
    const bool size_first =
        options.from_end && style == Style::ranged && service.lacks.suffix_ranges;
    const Window window =
        size_first ? Window() : Window{.out = options.head, .from_end = options.from_end};
    call.counters().read_requests += 1;
    std::optional<Download> last;
    Download* download = nullptr;
    const auto response = net::with_retries(service.transport(), call, [&](int failures) {
      download = &last.emplace(service, window, style, nullptr);
      return run_download(service, *download, key, /*conditional=*/false, failures, call);
    });
    if (service.means_absent(response, call)) return nullptr;
    // Status 416 for a suffix means that the server has no suffix ranges, unless the object is
    // empty.
    const bool empty = response.header("content-range").ends_with("/0");
    if (window.from_end && style == Style::ranged &&
        (response.status == 400 || (response.status == 416 && !empty))) {
      service.lacks.suffix_ranges = true;
      continue;
    }
    // An empty object has no range to give, and the error does not name its version.
    if (style == Style::ranged && response.status == 416) {
      style = Style::whole;
      continue;
    }
    if (!response.ok()) service.fail_with(response, "read", key);
    service.note_readable(key);
    if (download->abort_reason() == AbortReason::needs_offset) service.lacks.suffix_ranges = true;
    if (download->abort_reason() == AbortReason::needs_whole) {
      style = Style::whole;
    } else if (download->abort_reason() == AbortReason::needs_decoding) {
      style = Style::decoded;
    } else {
      auto object = std::make_unique<RemoteObject>(service, key, download->version(),
                                                   style == Style::decoded ? style : Style::ranged);
      const std::size_t size = std::min<std::uint64_t>(options.head.size(), object->size());
      const std::uint64_t start = options.from_end ? object->size() - size : 0;
      const std::size_t done = download->filled();
      object->read(start + done, options.head.first(size).subspan(done), call);
      return object;
    }
  }
}

const std::string& version_of(const Object& object) {
  return static_cast<const RemoteObject&>(object).pinned().tag;
}

}  // namespace headrace::remote
