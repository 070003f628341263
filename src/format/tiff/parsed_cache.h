#pragma once

#include <cstdint>
#include <memory>
#include <utility>

#include "base/bytes.h"
#include "base/function_ref.h"

namespace headrace::tiff {

// One array's share of the directories and tables that the process parsed last. Thread-safe. A
// forked child starts with none, so it never meets a lock that its parent held.
class ParsedCache {
 public:
  // For all arrays together. No entry counts as more than a quarter of it.
  static constexpr std::size_t kCapacity = 4 * kMiB;

  using Key = std::pair<std::int64_t, std::int64_t>;

  ParsedCache();
  ParsedCache(const ParsedCache&) = delete;
  ParsedCache& operator=(const ParsedCache&) = delete;
  ~ParsedCache();

  // Calls `parse` if need be. Only those who want the same entry wait for that.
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

}  // namespace headrace::tiff
