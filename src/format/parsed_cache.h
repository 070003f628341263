#pragma once

#include <cstdint>
#include <memory>
#include <utility>

#include "base/bytes.h"
#include "base/function_ref.h"

namespace headrace {

// One array's share of a process-wide LRU cache of metadata that can be read again, such as the
// directories of a TIFF file and the sources of a view.
// Thread-safe. A forked child starts with an empty cache, so it never meets a lock that its parent
// held.
class ParsedCache {
 public:
  // In bytes, for all arrays together. It trades memory against parsing again. No entry
  // counts as more than a quarter of it.
  static constexpr std::size_t kCapacity = 4 * kMiB;

  using Key = std::pair<std::int64_t, std::int64_t>;

  ParsedCache();
  ParsedCache(const ParsedCache&) = delete;
  ParsedCache& operator=(const ParsedCache&) = delete;
  ~ParsedCache();

  // Calls `parse` on a miss, and `weigh` for the size of its result. Only threads that want the
  // same entry wait for that.
  template <typename Parse, typename Weigh>
  auto get(Key key, const Parse& parse, const Weigh& weigh) const {
    using T = decltype(parse());
    return std::static_pointer_cast<const T>(find(key, [&]() -> Value {
      const auto parsed = std::make_shared<const T>(parse());
      return {parsed, weigh(*parsed)};
    }));
  }

 private:
  using Value = std::pair<std::shared_ptr<const void>, std::size_t>;

  std::shared_ptr<const void> find(Key key, FunctionRef<Value()> parse) const;

  std::uint64_t owner_;
};

}  // namespace headrace
