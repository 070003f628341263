// The folders and groups above a location.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "format/metadata.h"
#include "store/store.h"

namespace headrace {

// A folder above a location.
struct Ancestor {
  std::shared_ptr<Store> store;
  std::string path;  // From there down to the location.
};
// Where the ancestors end. The contents of a staging folder (kStagedPrefix) are not members of the
// groups around it.
enum class AncestorsUpTo { staging_folder, root };
// Returns the ancestors, the nearest first. Their stores share one client. Makes no request.
std::vector<Ancestor> ancestors_of(const Location& location,
                                   AncestorsUpTo limit = AncestorsUpTo::staging_folder);

// If the N5 array lies below a folder whose name ends in ".n5", this marks that folder as the
// container, since other readers open it as one.
void mark_n5_root(const Location& array, bool sync, Call& call);

// Throws ErrorKind::unfinished if pyramid() has begun at the root of this store, and not finished.
void refuse_unfinished_pyramid(Store& store, Call& call);
// The same for the groups of an OME-Zarr dataset that may lie above the location.
void refuse_unfinished_pyramid_above(const Location& location, Call& call);

// The nearest array or group above a location. Code that creates something there makes one of these
// first, asks it for the format, and calls add_member() once the new metadata is written.
class ParentGroup {
 public:
  // Writes nothing. A remote store is probed at all levels concurrently.
  ParentGroup(const Location& location, Call& call);

  // Empty unless the nearest node is a group.
  std::optional<Format> group_format() const { return format_; }
  bool within_array() const { return within_array_; }
  // Throws ErrorKind::unfinished if the location lies within an unfinished copy.
  void refuse_unfinished(Call& call) const;

  // Returns `given` if it is not empty, else the format that the location's name implies, else the
  // format of the group.
  Format choose_format(std::string_view given) const;
  // The same for an array. If it is to have shards, which only Zarr v3 has, the group's format is
  // ignored.
  Format choose_format(const Layout& layout) const;
  // Makes the new node at the location, which is in `format`, a member of the group: creates the
  // missing groups in between, and updates consolidated metadata. If there is no group above, it
  // creates none.
  void add_member(Format format, bool sync, Call& call) const;

 private:
  Location location_;
  std::vector<Ancestor> between_;  // The folders without metadata below the nearest node.
  std::optional<Format> format_;
  bool within_array_ = false;
};

}  // namespace headrace
