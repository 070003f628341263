#include "engine/source/object_listing.h"

#include <atomic>

#include "base/fingerprint.h"
#include "engine/view/view_listing.h"
#include "format/locator.h"
#include "runtime/memory_costs.h"
#include "runtime/parallel_for.h"

namespace headrace {
namespace {

// A key prefix that all these objects share, which narrows the listing.
std::string common_prefix(const ArrayRegion& region, const Box& objects) {
  const Metadata& metadata = *region.metadata;
  if (metadata.grid.rank() == 0) return metadata.key(0);
  const Dims last = each_axis(objects.rank(), [&](int axis) { return objects.hi[axis] - 1; });
  const Dims from = unravel(region.number(objects.lo), metadata.grid.objects_along);
  const Dims to = unravel(region.number(last), metadata.grid.objects_along);
  Dims leading;
  for (int axis = 0; axis + 1 < from.rank() && from[axis] == to[axis]; ++axis)
    leading.push_back(from[axis]);
  return metadata.keys.prefix(leading);
}

// Whether a folder of chunks should be at this key.
bool leads_to_chunks(const Metadata& metadata, std::string key) {
  for (int depth = 0; depth < metadata.grid.rank(); ++depth) {
    key += "/0";
    if (metadata.keys.position(key, metadata.grid.objects_along)) return true;
  }
  return false;
}

// Visits the stored objects that the region touches. False if the listing is unavailable or may be
// incomplete.
bool list_objects(const ArrayRegion& region, bool details,
                  FunctionRef<void(const Dims& position, const Entry& entry)> visit, Call& call) {
  const Metadata& metadata = *region.metadata;
  const Box objects = region.objects(region.all());
  const auto visit_within = [&](const Dims& own, const Entry& entry) {
    const Dims position = region.with_job_axes(own, 0);
    for (int axis = 0; axis < position.rank(); ++axis) {
      if (position[axis] < objects.lo[axis] || position[axis] >= objects.hi[axis]) return;
    }
    visit(position, entry);
  };
  if (metadata.locator) {
    const auto note = [&](std::int64_t number, std::uint64_t size) {
      visit_within(unravel(number, metadata.grid.objects_along), {.size = size});
    };
    metadata.locator->list(note, call);
    return true;
  }
  bool complete = true;
  const auto note = [&](const Entry& entry) {
    if (const auto own = metadata.keys.position(entry.key, metadata.grid.objects_along)) {
      visit_within(*own, entry);
    } else {
      // It may be a link to a disk that is not there, which opening the chunks will show.
      complete = !leads_to_chunks(metadata, std::string(entry.key));
    }
    return complete;
  };
  const std::string prefix = common_prefix(region, objects);
  details &= region.store->traits().has_versions;
  return !metadata.keys.separator_unknown &&
         region.store->list({.prefix = prefix, .details = details}, note, call) && complete;
}

// Whether it is reasonable to request each of these objects, of which a listing shows `listed`.
// That adds at most a minute or so, plus ten requests for each object that is read anyway.
bool can_request_each(std::int64_t objects, std::uint64_t listed) {
  return std::cmp_less_equal(objects, 100'000 + 11 * listed);
}

bool has_complete_listing(const ArrayRegion& region) {
  return region.metadata->locator || region.store->traits().lists_consistently;
}

}  // namespace

std::size_t listing_memory(const ArrayRegion& region, std::uint64_t memory_limit) {
  const auto objects = static_cast<std::uint64_t>(region.objects(region.all()).volume());
  // At eight bytes a cell, this is at most 1/128 of the limit, or 8 KiB if that is more.
  const std::uint64_t max_cells =
      std::bit_floor(std::max<std::uint64_t>(memory_limit / 1024, 1024));
  return std::bit_ceil(std::min(objects, max_cells)) * sizeof(std::int64_t);
}

ObjectListing list_objects(const ArrayRegion& region, bool details, std::uint64_t memory_limit,
                           Call& call) {
  const bool has_versions = region.store->traits().has_versions;
  ObjectListing found = {.listed = true, .versioned = has_versions};
  if (region.all().empty()) return found;
  if (region.metadata->view) return list_view(region, details, memory_limit, call);
  found.occupancy = {region.grid.objects_along,
                     listing_memory(region, memory_limit) / sizeof(std::int64_t)};
  const auto note = [&](const Dims& position, const Entry& entry) {
    found.occupancy.add(position);
    ++found.objects;
    found.bytes += entry.size;
    // A sum, because listings come in any order.
    found.version += fingerprint(entry.version, fingerprint(entry.key));
    if (details) found.digest += digest_of(region, region.number(position), entry.version);
    // A tie goes to the first object, whatever the order of the listing.
    if (entry.size > found.largest_size ||
        (entry.size == found.largest_size && region.number(position) < found.largest_object)) {
      found.largest_size = entry.size;
      found.largest_object = region.number(position);
    }
    found.first_object = std::min(found.first_object.value_or(INT64_MAX), region.number(position));
  };
  std::uint64_t files_version = 0;
  if (const auto& locator = region.metadata->locator) {
    const std::string version = locator->version(call);
    files_version = fingerprint(version);
    found.versioned &= !version.empty();
  }
  if (!list_objects(region, details, note, call)) return {.versioned = has_versions};
  found.version += files_version;
  found.digest += files_version * static_cast<std::uint64_t>(region.all().volume());
  found.occupancy.seal();
  const std::int64_t objects = region.objects(region.all()).volume();
  if (std::cmp_equal(found.objects, objects)) {
    found.occupancy = Occupancy::full();
  } else if (!has_complete_listing(region)) {
    if (can_request_each(objects, found.objects)) {
      found.occupancy.mark_incomplete();
    } else {
      call.warn(fmt::format(
          "{}: has too many absent chunks to ask for each, so the server's listing is trusted",
          region.store->name()));
    }
  }
  return found;
}

ObjectListing list_objects_to_verify(const ArrayRegion& region, std::uint64_t memory_limit,
                                     Call& call) {
  ObjectListing found = list_objects(region, /*details=*/false, memory_limit, call);
  if (!region.metadata->locator && !region.all().empty() &&
      can_request_each(region.objects(region.all()).volume(), found.objects)) {
    found.occupancy.mark_incomplete();
  }
  return found;
}

std::uint64_t digest_of(const ArrayRegion& region, std::int64_t object, std::string_view version) {
  const std::uint64_t object_fingerprint =
      fingerprint(version, fingerprint(std::to_string(object)));
  const Box part = region.in_object(object);
  return part.empty() ? 0 : object_fingerprint * static_cast<std::uint64_t>(part.volume());
}

void for_each_request(std::size_t count, const Store& store, Call& call,
                      FunctionRef<void(std::size_t)> task) {
  // Enough to hide the latency, and few enough that their threads and connections take little.
  constexpr std::size_t kMaxConcurrentRequests = 48;
  const ExtraThreads threads(store.remote() ? std::min(count, kMaxConcurrentRequests) : 1,
                             kRequestMemory, call.memory_limit(), call);
  parallel_for(count, threads.width(), call, task);
}

std::int64_t object_at(const ArrayRegion& region, std::int64_t ordinal) {
  const Box objects = region.objects(region.all());
  return region.number(objects.lo) + region.number(unravel(ordinal, objects.shape()));
}

std::optional<std::int64_t> count_stored(const ArrayRegion& region, const IdSet& ordinals,
                                         std::int64_t first_ordinal, Call& call) {
  const Box objects = region.objects(region.all());
  const Dims strides = c_strides(objects.shape());
  std::atomic<std::int64_t> count = 0;
  IdSet listed;
  const auto note = [&](const Dims& position, const Entry& /*entry*/) {
    const std::int64_t ordinal = dot(position, strides) - dot(objects.lo, strides);
    if (!ordinals.contains(first_ordinal + ordinal)) return;
    ++count;
    if (!has_complete_listing(region)) listed.insert(ordinal);
  };
  if (!list_objects(region, /*details=*/false, note, call)) return std::nullopt;
  if (has_complete_listing(region) || count == objects.volume()) return count.load();
  if (!can_request_each(objects.volume(), count)) return std::nullopt;
  for_each_request(objects.volume(), *region.store, call, [&](std::size_t index) {
    const auto ordinal = static_cast<std::int64_t>(index);
    if (ordinals.contains(first_ordinal + ordinal) && !listed.contains(ordinal) &&
        region.store->open(region.metadata->key(object_at(region, ordinal)), {}, call)) {
      ++count;
    }
  });
  return count.load();
}

}  // namespace headrace
