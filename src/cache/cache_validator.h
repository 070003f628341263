#pragma once

#include <atomic>
#include <cstdint>
#include <string>

#include "engine/array_region.h"
#include "format/locator.h"

namespace headrace {

// Tells whether cached values are still those of the stored object that they came from, as an ETag
// does in HTTP. Thread-safe.
//
// A read must see every write that ended before the read began. So values are valid for a call only
// if the object was seen unchanged after that call's start, unless the store is immutable. Writes
// by this process are also counted in store/change_counter.h, which reveals them without a request.
class CacheValidator {
 public:
  // Make it before reading the object with this number, and then record() what was opened.
  CacheValidator(const ArrayRegion& region, std::int64_t object);
  void record(const StoredObject& stored, const Store& store);

  // Whether the values must be read again, as far as that is known without asking the store.
  bool is_known_stale(const Store& store) const;
  // Whether validate() has to ask the store.
  bool needs_request(const Store& store, const Call& call) const;
  // Whether the object was still the same after the call began. Only once it has been recorded.
  // `region` is of the same array.
  bool validate(const ArrayRegion& region, Call& call);

 private:
  const std::int64_t object_;
  const std::string key_;
  const std::uint64_t changes_;  // What changes_at() gave before the object was read.
  std::atomic<Clock::time_point> validated_at_ = Clock::now();
  // Only compared, to skip the other chunks of a shard that has just been recorded.
  std::atomic<const StoredObject*> recorded_ = nullptr;
  std::atomic<std::uint64_t> version_;
  std::atomic<bool> by_content_ = false;  // The store gave no version, so the bytes were hashed.
};

}  // namespace headrace
