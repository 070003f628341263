#pragma once

#include <memory>
#include <optional>
#include <string>

#include "headrace/location.h"
#include "store/pinned_file.h"
#include "store/store.h"

namespace headrace {

// The store that is rooted at `location`, whether or not anything is there. Makes no request.
std::shared_ptr<Store> open_store(const Location& location);

// `location` with its absolute_url(), so that it outlasts a change of the working folder.
Location anchored(Location location);

struct Parent {
  Location location;
  std::string name;  // The child's key in it.
};
// Empty for the root of a disk, a server or a bucket.
std::optional<Parent> parent_of(const Location& location);

// What lies at a path such as "A/1" below the location.
Location location_below(const Location& location, std::string_view path);

// As Store::identity(), for a file.
std::string identity_of(const PinnedFile& file);

// Whether one store lies within the other.
bool overlap(const Store& a, const Store& b);
// Whether the way to `source`, or a link within it, leads through `target`. It lists the source.
bool links_into(const Store& source, const Store& target);

}  // namespace headrace
