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
using Refusal = Download::Refusal;

// An object that only comes whole is fetched for each read up to this size, and else copied to
// scratch once, as long as there are few such copies.
constexpr std::uint64_t kCopyFrom = 256 * kKiB;
constexpr int kMostCopies = 64;
constinit std::atomic<int> live_copies = 0;

net::Response run(Service& service, Download& download, std::string_view key, bool conditional,
                  int failures, Call& call) {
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
    // A web server often makes its tags of a file's size and its time in seconds.
    const auto known = dates();
    if (known ? !known->settled() : !version_.strong()) return {};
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
    const bool partial = size() > kCopyFrom && out.size() < size();
    Window window{offset, out};
    while (!window.out.empty()) {
      Style style = style_;
      if (style != Style::ranged && partial) {
        if (const net::Spool* copy = local_copy(call)) return copy->read(window.offset, window.out);
      }
      if (style == Style::ranged && partial) style = Style::only_ranged;
      fetch(window, style, call);
    }
  }

 private:
  // Takes what it got off the window. False if the server needs another style.
  bool fetch(Window& window, Style style, Call& call) const {
    call.counters().read_requests += 1;
    Refusal refusal = Refusal::none;
    bool conditional = version_.strong() && !service_.refuses.read_conditions;
    bool names_version = false;
    const auto attempt = [&](int failures) {
      Download download(service_, window, style, &version_);
      net::Response reply = run(service_, download, key_, conditional, failures, call);
      refusal = download.refusal();
      names_version = !download.version().tag.empty();
      // A broken transfer goes on where it stopped, if the bytes are sure to be of one version.
      const bool sure = version_.strong() && download.filled() < window.out.size();
      if (refusal == Refusal::none && (reply.ok() || sure)) {
        window.offset += download.filled();
        window.out = window.out.subspan(download.filled());
        reply.progressed = download.filled() > 0;
      }
      return reply;
    };
    auto response = net::with_retries(service_.transport(), call, attempt);
    if (conditional &&
        (response.status == 400 || response.status == 412 || response.status == 501)) {
      // Some servers turn down a condition that holds. The reply's own tag then has to tell.
      conditional = false;
      response = net::with_retries(service_.transport(), call, attempt);
      if (response.ok() && !names_version) refusal = Refusal::changed;
      if (response.ok() && refusal == Refusal::none) service_.refuses.read_conditions = true;
    }
    if (refusal == Refusal::changed || response.status == 416 || service_.absent(response, call)) {
      fail(ErrorKind::changed, "{}: was replaced or erased while it was being read",
           service_.name(key_));
    }
    if (!response.ok()) service_.fail_with(response, "read", key_);
    // The style only ever moves on, so this ends.
    if (refusal == Refusal::needs_decoding) style_ = Style::decoded;
    if (Style ranged = Style::ranged; refusal == Refusal::needs_whole) {
      style_.compare_exchange_strong(ranged, Style::whole);
    }
    return refusal == Refusal::none;
  }

  const net::Spool* local_copy(Call& call) const {
    if (const net::Spool* copy = ready_copy_) return copy;
    if (live_copies >= kMostCopies) return nullptr;
    const auto lock = copying_.take(call);
    while (ready_copy_ == nullptr) {
      auto copy = std::make_unique<net::Spool>(call, 0);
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
  mutable std::unique_ptr<net::Spool> copy_;
  mutable std::atomic<const net::Spool*> ready_copy_ = nullptr;
};

}  // namespace

std::unique_ptr<Object> open_object(Service& service, std::string_view key,
                                    const OpenOptions& options, Call& call) {
  if (!service.can_hold(key)) return nullptr;
  for (Style style = Style::ranged;;) {
    // Without suffix ranges, the first request only asks for the size.
    const bool size_first =
        options.from_end && style == Style::ranged && service.refuses.suffix_ranges;
    const Window window =
        size_first ? Window() : Window{.out = options.head, .from_end = options.from_end};
    call.counters().read_requests += 1;
    std::optional<Download> last;
    Download* download = nullptr;
    const auto response = net::with_retries(service.transport(), call, [&](int failures) {
      download = &last.emplace(service, window, style, nullptr);
      return run(service, *download, key, false, failures, call);
    });
    if (service.absent(response, call)) return nullptr;
    // An empty object has no suffix either, but says that its size is zero.
    const bool empty = response.header("content-range").ends_with("/0");
    if (window.from_end && style == Style::ranged &&
        (response.status == 400 || (response.status == 416 && !empty))) {
      service.refuses.suffix_ranges = true;
      continue;
    }
    // An empty object has no range to give, and the refusal does not name its version.
    if (style == Style::ranged && response.status == 416) {
      style = Style::whole;
      continue;
    }
    if (!response.ok()) service.fail_with(response, "read", key);
    service.note_readable(key);
    if (download->refusal() == Refusal::needs_offset) service.refuses.suffix_ranges = true;
    if (download->refusal() == Refusal::needs_whole) {
      style = Style::whole;
    } else if (download->refusal() == Refusal::needs_decoding) {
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
