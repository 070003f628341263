#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>

#include "format/document.h"
#include "format/metadata.h"

namespace headrace {

// All of an array's metadata that gives its stored bytes their meaning. That is not the shape,
// since an array may grow while it is in use.
std::string layout_text(const Metadata& metadata);

// Tells whether a stored array is still the one that a Metadata describes. Without that, an array
// that was rewritten in another layout would be read as scrambled values, and a removed one as
// fill. Thread-safe, and free of locks, so that it works in a forked child.
class MetadataWatch {
 public:
  enum class Use { read, write };

  // For metadata that was not read from the array's own document.
  explicit MetadataWatch(bool from_consolidated_metadata = false)
      : from_consolidated_metadata_(from_consolidated_metadata) {}
  // For metadata that was read from `document` in this call.
  MetadataWatch(const Document& document, const Call& call);

  // Asks the store, and throws ErrorKind::changed if the array is gone or has another layout.
  // Returns the stored shape, if that is smaller than `metadata`'s along any axis.
  std::optional<Dims> check(Store& store, const Metadata& metadata, Use use, Call& call);

  bool checked_during(const Call& call) const { return checked_at_.load() >= call.start(); }
  // Whether an object of this date was there already when the document was last seen. Then it
  // belongs to the array, and needs no check.
  bool vouches_for(std::int64_t modified, const Store& store, const Call& call) const;
  // Whether a check now could let it vouch for objects for which it cannot yet.
  bool gains_by_check(const Store& store, const Call& call) const;
  // Changes when a check finds that the document has been stored anew.
  std::uint64_t metadata_version() const { return metadata_version_; }

 private:
  void note(const Document& document);
  void note_time(const Object& document, Clock::time_point asked);

  const bool from_consolidated_metadata_ = false;
  std::atomic<std::uint64_t> metadata_version_ = 0;
  // The rest are about documents that agreed in full. These two are fingerprints, or zero.
  std::atomic<std::uint64_t> version_ = 0;
  std::atomic<std::uint64_t> text_ = 0;
  std::atomic<Clock::time_point> checked_at_ = Clock::time_point::min();
  std::atomic<std::int64_t> server_time_ = INT64_MIN;
};

}  // namespace headrace
