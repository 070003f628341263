// From a Location to its Store, and how locations relate to one another.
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

// `location` with its absolute_url(), which stays valid if the working folder changes.
Location with_absolute_url(Location location);

struct Parent {
  Location location;
  std::string name;  // The child's key in it.
};
// Empty for the root of a disk, a server or a bucket.
std::optional<Parent> parent_of(const Location& location);

// The location of a path such as "A/1" below `location`.
Location location_below(const Location& location, std::string_view path);

// As Store::identity(), for a file.
std::string identity_of(const PinnedFile& file);

// Whether the two stores have the same root, or one lies within the other.
bool overlap(const Store& a, const Store& b);
// Whether the path to `source`, or a symbolic link within it, leads through `target`. This lists
// all of the source.
bool links_into(const Store& source, const Store& target);

}  // namespace headrace
