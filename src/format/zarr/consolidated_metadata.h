#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "format/metadata.h"
#include "store/store.h"

namespace headrace {

inline constexpr const char* kZarr2Consolidated = ".zmetadata";
inline constexpr const char* kZarr3Consolidated = "consolidated_metadata";

// Copies of the metadata documents of all nodes below a group, which save a request for each node.
// The copies may be stale.
class ConsolidatedMetadata {
 public:
  // The documents of one node, as text.
  struct Documents {
    const char* key = nullptr;  // Such as ".zarray". Null if there are only attributes.
    std::string node;
    std::string attributes;  // For Zarr v2. May be empty.
  };

  // Both return null if the group has no consolidated metadata, or none that can be used.
  static std::shared_ptr<const ConsolidatedMetadata> read_zarr2(Store& group, Call& call);
  static std::shared_ptr<const ConsolidatedMetadata> from_zarr3(const Json& document,
                                                                const Store& group,
                                                                const Call& call);

  // Null if it has no array or group at the path.
  const Documents* find(const std::string& path) const;
  // The names one level below the path.
  std::vector<std::string> names_in(const std::string& path) const;

 private:
  void add_zarr3(const Json& group, const std::string& place, const Store& store, const Call& call);

  std::map<std::string, Documents> nodes_;
};

}  // namespace headrace
