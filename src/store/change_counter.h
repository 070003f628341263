// What this process has changed in any store, so that nothing stale is kept of it. It goes by an
// object's key alone, which is the same through every path, link and URL that leads to its array.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace headrace {

// Spans a change, which counts once it is over, whether or not it succeeded.
class ScopedChange {
 public:
  // Of any number of objects.
  ScopedChange() = default;
  // Of the chunk or shard with this key below its array.
  explicit ScopedChange(std::string_view key);
  ScopedChange(const ScopedChange&) = delete;
  ScopedChange& operator=(const ScopedChange&) = delete;
  ~ScopedChange();

 private:
  std::size_t counter_ = 0;
};

// Grows with every change at this key, and with some others.
std::uint64_t changes_at(std::string_view key);

}  // namespace headrace
