// Keeps the consolidated metadata of Zarr groups current when a node below them changes. Other
// readers trust it over the node's own metadata, so a stale entry would hide the change.
//
// Invariants:
// - The node's own metadata is the truth, and is written first. Consolidated metadata is only
//   updated where it exists, and never created.
// - Every group above the node is updated, from the nearest up to the first folder that is no
//   group.
// - An update is a read-modify-write that is retried on conflict, and each attempt reads the node's
//   documents again. So the last of several concurrent writers stores the latest state.
// - The change to the node has already succeeded, so consolidated metadata that cannot be written
//   gives only a warning.
#pragma once

#include <string>
#include <vector>

#include "format/metadata.h"
#include "store/store.h"

namespace headrace {

// What has changed.
enum class Refresh {
  array,        // An array's metadata.
  group,        // A group's attributes, which in Zarr v2 its own .zmetadata also holds.
  with_members  // The node is new, as are its members and perhaps the groups on the way to it.
};

// Copies the metadata at `location` into the consolidated metadata of the groups that contain it.
void refresh_consolidated(const Location& location, Format format, bool sync, Call& call,
                          Refresh refresh = Refresh::array);
// The same for nodes that have been changed, added or removed, and whose `paths` are relative to
// the group at `location`. It also updates that group, and the groups below it.
void refresh_consolidated(const Location& location, const std::vector<std::string>& paths,
                          Format format, const DraftOptions& options, Call& call);

}  // namespace headrace
