#include "engine/journal/source_version_log.h"

#include <atomic>

#include "engine/source/object_listing.h"
#include "format/locator.h"

namespace headrace {

std::uint64_t digest_of(const ArrayRegion& region, std::int64_t object, const Object* stored) {
  if (stored == nullptr) return 0;
  return digest_of(region, object, fmt::format("{} {}", stored->tag(), stored->size()));
}

std::uint64_t query_digest(const ArrayRegion& region, const IdSet* only, std::int64_t first,
                           Call& call) {
  if (region.all().empty()) return 0;
  std::atomic<std::uint64_t> sum = 0;
  const auto objects = static_cast<std::size_t>(region.objects(region.all()).volume());
  for_each_request(objects, *region.store, call, [&](std::size_t ordinal) {
    const std::int64_t number = object_at(region, static_cast<std::int64_t>(ordinal));
    if ((only != nullptr && !only->contains(first + number)) || region.in_object(number).empty())
      return;
    const StoredObject stored = open_without_index(*region.store, *region.metadata, number, call);
    sum += digest_of(region, number, stored.object.get());
  });
  return sum;
}

}  // namespace headrace
