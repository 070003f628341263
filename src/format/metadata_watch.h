#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>

#include "format/document.h"
#include "format/metadata.h"

namespace headrace {

// Serialises all of the metadata that determines how stored bytes are interpreted, for comparing
// two layouts. It excludes the shape, since an array may grow while it is in use.
std::string layout_text(const Metadata& metadata);

// Detects that a stored array is not the one that a Metadata describes any more. Without it, an
// array that was rewritten in another layout would be read as scrambled values, and a removed one
// as fill.
//
// Invariants:
// - A check is as cheap as the evidence allows. It compares the document's version first, then its
//   text, and only then parses it and compares the layouts.
// - The version, text and times are remembered only from a document that matches in full: it has an
//   identical layout and no smaller shape. So a document that differs in a tolerated way, such as a
//   shrunken array, is examined again by every check.
// - Such a document shows that the array was intact at the server's time of that request. An object
//   that is clearly older belongs to this array, so reading it needs no further check.
// - It is thread-safe. It uses atomics and no locks, so that it works in a forked child.
class MetadataWatch {
 public:
  enum class Use { read, write };

  // For metadata that was not read from the array's own document.
  explicit MetadataWatch(bool from_consolidated_metadata = false)
      : from_consolidated_metadata_(from_consolidated_metadata) {}
  // For metadata that was read from `document` during `call`.
  MetadataWatch(const Document& document, const Call& call);

  // Asks the store, and throws ErrorKind::changed if the array is gone or has another layout. Only
  // Use::read tolerates the shard index format that a running stream uses. Returns the stored shape
  // if that is smaller than `metadata`'s along any axis.
  std::optional<Dims> check(Store& store, const Metadata& metadata, Use use, Call& call);

  // Whether a matching document has been requested since `call` began.
  bool checked_during(const Call& call) const { return checked_at_.load() >= call.start(); }
  // Whether an object with this modification time already existed when a matching document was last
  // seen. If so, it belongs to the array and needs no check.
  bool predates_last_check(std::int64_t modified, const Store& store, const Call& call) const;
  // Whether a check now could make predates_last_check() true for objects for which it is false.
  bool check_would_help(const Store& store, const Call& call) const;
  // A fingerprint of the document that was last read. It changes when a check finds that the
  // document has been rewritten.
  std::uint64_t metadata_version() const { return metadata_version_; }

 private:
  void remember_document(const Document& document);
  void remember_check_time(const Object& document, Clock::time_point requested_at);

  const bool from_consolidated_metadata_ = false;
  std::atomic<std::uint64_t> metadata_version_ = 0;
  // The members below describe the last document that matched in full.
  std::atomic<std::uint64_t> version_ = 0;  // Fingerprint of Object::version(). Zero if unknown.
  std::atomic<std::uint64_t> text_ = 0;     // Fingerprint of the text. Zero if unknown.
  // When it was requested: by our clock, and in seconds by the server's.
  std::atomic<Clock::time_point> checked_at_ = Clock::time_point::min();
  std::atomic<std::int64_t> server_time_ = INT64_MIN;
};

}  // namespace headrace
