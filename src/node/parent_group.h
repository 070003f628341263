// What lies above a location.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "format/metadata.h"
#include "store/store.h"

namespace headrace {

struct Ancestor {
  std::shared_ptr<Store> store;
  std::string path;  // From there down to the location.
};
// What is in a staging folder (kStagedPrefix) is no member of the groups around that folder.
enum class AncestorsUpTo { staging_folder, root };
// The nearest first. They share one client. Makes no request.
std::vector<Ancestor> ancestors_of(const Location& location,
                                   AncestorsUpTo limit = AncestorsUpTo::staging_folder);

// For an N5 array in a folder whose name ends in ".n5": other readers open that as the container.
void mark_n5_root(const Location& array, bool sync, Call& call);

// The nearest array or group above a location. Whoever creates something there makes one of these
// first, asks it for the format, and calls adopt() once the new metadata is written.
class ParentGroup {
 public:
  // Changes nothing. A remote store is asked about all levels at once.
  ParentGroup(const Location& location, Call& call);

  // Empty unless it is a group.
  std::optional<Format> group_format() const { return format_; }
  bool within_array() const { return within_array_; }
  // Throws ErrorKind::unfinished if the location lies within an unfinished copy.
  void refuse_unfinished(Call& call) const;

  // `given`, else what the location's name calls for, else the format of the group.
  Format choose_format(std::string_view given) const;
  // The same for an array, whose shards only Zarr v3 can hold.
  Format choose_format(const Layout& layout) const;
  // Makes the groups that are missing between the group and what is now at the location, in
  // `format`, and brings consolidated metadata up to date. Under no group it makes none.
  void adopt(Format format, bool sync, Call& call) const;

 private:
  Location location_;
  std::vector<Ancestor> between_;
  std::optional<Format> format_;
  bool within_array_ = false;
};

}  // namespace headrace
