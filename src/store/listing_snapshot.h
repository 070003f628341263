// One listing of a folder, which answers for the many stores below it. In a bucket that takes a
// request for each thousand objects, in place of one for each store.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "store/store.h"

namespace headrace {

class ListingSnapshot {
 public:
  // Empty if the folder cannot be listed, or has more objects than these two limits allow.
  static std::optional<ListingSnapshot> take(std::shared_ptr<Store> folder, std::size_t max_objects,
                                             std::size_t max_memory, Call& call);

  // Returns a read-only stand-in for `store` whose recursive listings come from the snapshot, or
  // null if that does not cover it. Both must outlive the result.
  std::unique_ptr<Store> below(Store& store) const;

 private:
  class StandIn;
  struct ListedObject {
    std::string key;
    std::uint64_t size;
    std::string version;
  };

  std::shared_ptr<Store> folder_;
  std::vector<ListedObject> objects_;  // Sorted by key.
};

}  // namespace headrace
