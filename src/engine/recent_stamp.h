#pragma once

#include <atomic>
#include <cstdint>
#include <string>

#include "engine/region.h"
#include "format/locator.h"

namespace headrace {

// The version of a stored object from which cached values came. Thread-safe.
class Stamp {
 public:
  // Make it before reading the object with this number, and then note() what was opened.
  Stamp(const Region& region, std::int64_t object);
  void note(const StoredObject& stored, const Store& store);

  // False if it is known, without asking the store, that holds() would be.
  bool may_hold(const Store& store) const;
  // Whether holds() has to ask the store.
  bool needs_check(const Store& store, const Call& call) const;
  // Whether the object was still the same after the call began. Only once it has been read.
  // `region` is of the same array.
  bool holds(const Region& region, Call& call);

 private:
  const std::int64_t object_;
  const std::string key_;
  const std::uint64_t changes_;
  std::atomic<Clock::time_point> seen_at_ = Clock::now();
  std::atomic<const StoredObject*> noted_ = nullptr;
  std::atomic<std::uint64_t> version_;
  std::atomic<bool> by_content_ = false;  // The version was made by content_print().
};

}  // namespace headrace
