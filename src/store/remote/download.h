#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "store/net/message.h"
#include "store/remote/service.h"

namespace headrace::remote {

// What a reply says about the version of an object.
struct Version {
  std::string tag;       // ETag or generation.
  std::string modified;  // Last-Modified.
  std::optional<std::uint64_t> size;
  std::string date = {};  // The reply's Date header.

  // Whether the two can be the same version, judging by the fields that both have.
  bool is_consistent_with(const Version& other) const;
  // Whether an equal tag promises equal bytes.
  bool strong() const { return !tag.empty() && !tag.starts_with("W/"); }
};

// The bytes that one request is to fetch, and where they go.
struct Window {
  std::uint64_t offset = 0;
  MutableBytes out = {};
  // Fetch the object's last bytes instead, to the start of `out`.
  bool from_end = false;
  // If set, this receives the whole object, and `out` is not used.
  Spool* copy = nullptr;
};

// One GET request. It fills the window from whichever part of the object the server sends, since
// servers may ignore or shorten a range.
class Download final : public net::Sink {
 public:
  enum class Style {
    ranged,       // Asks for the window, and accepts the whole object too.
    only_ranged,  // Aborts if the server sends the whole object instead.
    whole,        // Asks for the whole object.
    decoded,      // The same, and undoes its Content-Encoding.
  };
  // Why the download was aborted before it took any byte.
  enum class AbortReason {
    none,
    changed,         // The reply is not of the pinned version.
    needs_whole,     // The server ignored the range, or did not give the object's size.
    needs_decoding,  // The body has a Content-Encoding.
    needs_offset,    // The server ignored a suffix range, so ask by offset.
    wrong_range,     // The reply has other bytes than those asked for.
  };

  // `pinned` is null if any version will do.
  Download(const Service& service, const Window& window, Style style, const Version* pinned)
      : service_(service), window_(window), style_(style), pinned_(pinned) {}

  // With `conditional`, the request asks for the pinned version. Without it, only the reply's
  // headers show which version it is.
  net::Request request(std::string_view key, bool conditional);
  // Call this with the response. If the body does not match the headers, it turns the response into
  // a transient failure.
  void finish(net::Response& response);

  AbortReason abort_reason() const { return abort_reason_; }
  // After a success this has a size.
  const Version& version() const { return version_; }
  // How many bytes at the start of `out` are filled. A server may send less than it was asked for.
  std::size_t filled() const { return filled_; }
  std::uint64_t received() const { return position_ - start_; }

 private:
  bool begin(const net::Response& head) override;
  bool write(Bytes data) override;
  AbortReason inspect(const net::Response& head);
  void keep_tail(Bytes data);

  const Service& service_;
  Window window_;
  const Style style_;
  const Version* const pinned_;
  Version version_;
  AbortReason abort_reason_ = AbortReason::none;
  // Offsets in the object: where the body starts, how far it has arrived, and where it ends.
  std::uint64_t start_ = 0;
  std::uint64_t position_ = 0;
  std::optional<std::uint64_t> end_;
  std::size_t filled_ = 0;
  bool stopped_early_ = false;
};

}  // namespace headrace::remote
