#include "format/parsed_cache.h"

#include <algorithm>
#include <atomic>

#include "base/lru_cache.h"
#include "base/per_process.h"

namespace headrace {
namespace {

// Roughly what the cache's own bookkeeping takes for an entry.
constexpr std::size_t kEntryOverhead = 256;

// The entries of all arrays, by owner and then by key.
struct ParsedEntries {
  using Cache = LoadingCache<std::pair<std::uint64_t, ParsedCache::Key>, void>;

  Cache cache{ParsedCache::kCapacity, kEntryOverhead};
};

constinit std::atomic<std::uint64_t> next_owner = 0;

}  // namespace

ParsedCache::ParsedCache() : owner_(next_owner++) {}

ParsedCache::~ParsedCache() {
  per_process<ParsedEntries>().cache.erase_range({owner_, {INT64_MIN, INT64_MIN}},
                                                 {owner_, {INT64_MAX, INT64_MAX}});
}

std::shared_ptr<const void> ParsedCache::find(Key key, FunctionRef<Value()> parse) const {
  return per_process<ParsedEntries>().cache.get({owner_, key}, [&] {
    auto [value, size] = parse();
    // A huge table must stay cached, or it would be parsed again for each of its strips.
    return ParsedEntries::Cache::Loaded{std::move(value), std::min(size, kCapacity / 4)};
  });
}

}  // namespace headrace
