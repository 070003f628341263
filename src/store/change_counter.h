// Counts this process's own writes, so that its caches never return data that it has overwritten.
//
// Changes are counted by the object's key below its array, whatever the store. That key is the same
// through every path, link and URL that leads to the array. Equal keys of different arrays, and
// keys whose hashes collide, share a counter, which only invalidates more than is necessary.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace headrace {

// Hold one while changing objects. It counts the change when it is destroyed, whether or not the
// change succeeded.
class ScopedChange {
 public:
  // A change to any number of objects, which counts for every key.
  ScopedChange() = default;
  // A change to the chunk or shard that has this key below its array.
  explicit ScopedChange(std::string_view key);
  ScopedChange(const ScopedChange&) = delete;
  ScopedChange& operator=(const ScopedChange&) = delete;
  ~ScopedChange();

 private:
  std::size_t counter_ = 0;
};

// A number that grows with every change at this key, and with some changes at other keys.
std::uint64_t changes_at(std::string_view key);

}  // namespace headrace
