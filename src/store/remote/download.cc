#include "store/remote/download.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/strings.h"

namespace headrace::remote {
namespace {

// Aborting a transfer closes its connection. Receiving up to this many unwanted bytes costs less
// than a new one.
constexpr std::uint64_t kMaxDiscardedBytes = 256 * kKiB;

std::optional<std::uint64_t> parse_count(std::string_view text) {
  const auto number = parse_integer(trim(text));
  if (!number || *number < 0) return std::nullopt;
  return static_cast<std::uint64_t>(*number);
}

// Objects are often labelled with encodings that are no compression, such as "aws-chunked" or
// "utf-8".
bool is_compressed(const net::Response& head) {
  const std::string encodings = lowercase(head.header("content-encoding"));
  return std::ranges::any_of(split(encodings, ','), [](std::string_view name) {
    name = trim(name);
    return name == "gzip" || name == "x-gzip" || name == "deflate" || name == "br" ||
           name == "zstd";
  });
}

// Servers add "W/" to an ETag when they compress in transit.
std::string_view without_weak_prefix(std::string_view tag) {
  return tag.substr(tag.starts_with("W/") ? 2 : 0);
}

}  // namespace

bool Version::is_consistent_with(const Version& other) const {
  if (size && other.size && size != other.size) return false;
  if (!tag.empty() && !other.tag.empty() &&
      without_weak_prefix(tag) != without_weak_prefix(other.tag))
    return false;
  if (strong() && other.strong()) return true;
  return modified.empty() || other.modified.empty() || modified == other.modified;
}

net::Request Download::request(std::string_view key, bool conditional) {
  net::Request request = service_.download_request(key, conditional ? pinned_->tag : "");
  request.pinned = pinned_ != nullptr;
  request.sink = this;
  request.decode = style_ == Style::decoded;
  if (style_ == Style::whole || style_ == Style::decoded) return request;
  // A request for one byte stands in for HEAD, whose errors have no body, and which signed URLs do
  // not allow.
  const std::uint64_t size = std::max<std::size_t>(window_.out.size(), 1);
  request.headers.emplace_back(
      "range", window_.from_end && !window_.out.empty()
                   ? fmt::format("bytes=-{}", size)
                   : fmt::format("bytes={}-{}", window_.offset, window_.offset + size - 1));
  return request;
}

Download::AbortReason Download::inspect(const net::Response& head) {
  version_ = {service_.version_of(head), std::string(head.header("last-modified")), std::nullopt,
              std::string(head.header("date"))};
  const bool compressed = is_compressed(head);
  if (compressed && style_ != Style::decoded) return AbortReason::needs_decoding;
  if (head.status == 206 && head.header("content-range").ends_with("/0")) {
    // The tail of an empty object, which some servers call "bytes 0--1/0".
    end_ = version_.size = 0;
    return pinned_ == nullptr ? AbortReason::none : AbortReason::changed;
  }
  if (head.status == 206) {
    // "bytes FIRST-LAST/SIZE"
    const std::string_view range = head.header("content-range");
    const auto halves = split(range.substr(range.find_first_of(" =") + 1), '/');
    const auto ends = split(halves.front(), '-');
    const auto first = parse_count(ends.front());
    const auto last = parse_count(ends.back());
    if (halves.size() != 2 || ends.size() != 2 || !first || !last || *last < *first ||
        style_ == Style::whole || style_ == Style::decoded) {
      return AbortReason::wrong_range;
    }
    version_.size = parse_count(halves.back());
    if (!version_.size && pinned_ == nullptr) return AbortReason::needs_whole;
    if (version_.size && *last >= *version_.size) return AbortReason::wrong_range;
    start_ = position_ = *first;
    end_ = *last + 1;
  } else if (head.status != 200) {
    return AbortReason::wrong_range;
  } else if (!compressed && head.header("transfer-encoding").empty()) {
    end_ = version_.size = parse_count(head.header("content-length"));
  }
  if (pinned_ != nullptr && !pinned_->is_consistent_with(version_)) return AbortReason::changed;

  if (window_.from_end && version_.size) {
    window_.offset = *version_.size - std::min<std::uint64_t>(*version_.size, window_.out.size());
    window_.from_end = false;
    // Azure supports every range but a suffix, which it may silently ignore.
    if (head.status == 200 && style_ == Style::ranged && window_.offset > kMaxDiscardedBytes) {
      return AbortReason::needs_offset;
    }
  }
  if (head.status == 200)
    return style_ == Style::only_ranged ? AbortReason::needs_whole : AbortReason::none;
  const bool useful = start_ <= window_.offset && window_.offset < end_;
  return useful || window_.out.empty() ? AbortReason::none : AbortReason::wrong_range;
}

bool Download::begin(const net::Response& head) {
  abort_reason_ = inspect(head);
  return abort_reason_ == AbortReason::none;
}

// The object's size is not known yet, so `out` serves as a ring buffer of the latest bytes.
void Download::keep_tail(Bytes data) {
  const std::size_t ring = window_.out.size();
  for (std::uint64_t at = position_; ring > 0 && !data.empty();) {
    const std::size_t size = std::min<std::size_t>(data.size(), ring - at % ring);
    std::memcpy(window_.out.data() + at % ring, data.data(), size);
    data = data.subspan(size);
    at += size;
  }
}

bool Download::write(Bytes data) {
  const std::uint64_t window_end = window_.offset + window_.out.size();
  const std::uint64_t from = std::max(position_, window_.offset);
  const std::uint64_t to = std::min(position_ + data.size(), window_end);
  if (window_.copy != nullptr) {
    window_.copy->write(position_, data);
  } else if (window_.from_end) {
    keep_tail(data);
  } else if (from < to) {
    std::memcpy(window_.out.data() + (from - window_.offset), data.data() + (from - position_),
                to - from);
    filled_ = to - window_.offset;
  }
  position_ += data.size();
  // Stop once the window is full and much is left. Without a length, read on to learn the size.
  stopped_early_ = window_.copy == nullptr && end_ && position_ >= window_end &&
                   *end_ > position_ + kMaxDiscardedBytes;
  return !stopped_early_;
}

void Download::finish(net::Response& response) {
  const bool overran = end_ && position_ > *end_;
  if (overran) filled_ = 0;
  if (!response.ok()) return;
  if (abort_reason_ == AbortReason::wrong_range || overran) {
    response.mark_transient_failure("the server sent other bytes than those asked for");
  } else if (abort_reason_ != AbortReason::none || stopped_early_) {
    return;
  } else if (end_ && position_ < *end_) {
    response.mark_transient_failure("the reply was cut short");
  } else if (!end_) {
    version_.size = position_;
    if (pinned_ != nullptr && !pinned_->is_consistent_with(version_)) {
      // The same strong tag means the same size, so the reply must be incomplete.
      if (version_.strong()) return response.mark_transient_failure("the reply was cut short");
      abort_reason_ = AbortReason::changed;
    }
    const MutableBytes ring = window_.out;
    if (!window_.from_end || ring.empty()) return;
    filled_ = std::min<std::uint64_t>(position_, ring.size());
    if (position_ > ring.size())
      std::ranges::rotate(ring, ring.subspan(position_ % ring.size()).begin());
  }
}

}  // namespace headrace::remote
