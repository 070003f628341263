#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "store/net/message.h"
#include "store/remote/service.h"

namespace headrace::remote {

// What tells one version of an object from another.
struct Version {
  std::string tag;       // ETag or generation.
  std::string modified;  // Last-Modified.
  std::optional<std::uint64_t> size;
  std::string date = {};  // Of the reply.

  // As far as both say.
  bool agrees_with(const Version& other) const;
  // Whether an equal tag promises equal bytes.
  bool strong() const { return !tag.empty() && !tag.starts_with("W/"); }
};

// The bytes that one request is after.
struct Window {
  std::uint64_t offset = 0;
  MutableBytes out = {};
  // The last bytes instead, at the start of `out`.
  bool from_end = false;
  // Takes the whole object, instead of `out`.
  net::Spool* copy = nullptr;
};

// One GET: puts the window's bytes in place, whichever part of the object the server sends.
class Download final : public net::Sink {
 public:
  enum class Style {
    ranged,       // Asks for the window, and takes what comes.
    only_ranged,  // Hangs up if the server sends the whole object instead.
    whole,        // Asks for the whole object.
    decoded,      // The same, and undoes its Content-Encoding.
  };
  // Why it hung up without taking anything.
  enum class Refusal { none, changed, needs_whole, needs_decoding, needs_offset, wrong_range };

  // `pinned` is null if any version will do.
  Download(const Service& service, const Window& window, Style style, const Version* pinned)
      : service_(service), window_(window), style_(style), pinned_(pinned) {}

  // Without `conditional`, only the reply shows whether it is of the pinned version.
  net::Request request(std::string_view key, bool conditional);
  // Call this with the response. It spoils one whose body was not what its head promised.
  void finish(net::Response& response);

  Refusal refusal() const { return refusal_; }
  // After a success this has a size.
  const Version& version() const { return version_; }
  // How much of the start of `out` is in place. A server may send less than it was asked for.
  std::size_t filled() const { return filled_; }
  std::uint64_t received() const { return position_ - start_; }

 private:
  bool begin(const net::Response& head) override;
  bool write(Bytes data) override;
  Refusal inspect(const net::Response& head);
  void keep_tail(Bytes data);

  const Service& service_;
  Window window_;
  const Style style_;
  const Version* const pinned_;
  Version version_;
  Refusal refusal_ = Refusal::none;
  // The body's place in the object.
  std::uint64_t start_ = 0;
  std::uint64_t position_ = 0;
  std::optional<std::uint64_t> end_;
  std::size_t filled_ = 0;
  bool had_enough_ = false;
};

}  // namespace headrace::remote
