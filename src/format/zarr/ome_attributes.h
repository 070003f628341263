// Finds OME-Zarr's keys and its version in the attributes of a group. What the keys say is read in
// dataset/.
#pragma once

#include <string>
#include <string_view>

#include "base/function_ref.h"
#include "base/json.h"

namespace headrace {

// Returns the part of a group's attributes that holds OME-Zarr's keys: the object "ome" from
// version 0.5 on, and all of them before that. An "ome" that is not OME-Zarr's does not count.
const Json& ome_attributes(const Json& attributes);
Json& ome_attributes(Json& attributes);
const Json& ome_attributes(Json&& attributes) = delete;  // The result would dangle.
// Returns the attributes of a group that has only this one of OME-Zarr's keys: in version 0.5 if
// `nested`, and otherwise in 0.4.
Json new_ome_attributes(const char* key, Json value, bool nested);

// Returns the version of OME-Zarr that a group's attributes state, such as "0.4" or "0.6rc0", or an
// empty string.
std::string stated_ome_version(const Json& attributes);
// Returns the release that a stated version belongs to: "0.6" for "0.6rc0" and "0.6.dev4", and
// "0.4" for "0.4-dev".
std::string_view ome_release(std::string_view stated);
// Visits the objects among OME-Zarr's keys that each state the version up to 0.4.
void for_each_versioned_part(Json& ome, FunctionRef<void(Json&)> visit);

}  // namespace headrace
