// Works out what changes when the images of a stored OME-Zarr dataset get new levels in place.
// tools/pyramid.cc carries that out.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "dataset/dataset_model.h"

namespace headrace {

// All paths are relative to the root of the dataset.
class PyramidUpdate {
 public:
  // Lists the dataset. `levels` is as in Pyramid. With `is_label`, the root is a label image.
  PyramidUpdate(const Group& root, std::optional<int> levels, bool is_label, Call& call);

  // The dataset as it will be. Folders that hold something else than a readable node are in it as
  // groups, so that no level takes their names.
  const DatasetModel& dataset() const { return dataset_; }
  // The part of that which is to be written: the new groups, and each full resolution that gets
  // levels.
  DatasetModel additions() const;
  // The bytes of memory that the listing takes.
  std::uint64_t memory() const { return memory_; }

  // Whether any image lists a level that is to be replaced.
  bool lists_old_levels() const { return !old_levels_.empty(); }
  // The old levels, the new ones, and those of an earlier update that did not finish.
  const std::set<std::string>& folders() const { return folders_; }
  const std::set<std::string>& new_levels() const { return new_levels_; }
  // Whether the folder holds nothing that stays. Ask this before erasing any.
  bool may_erase(const std::string& folder) const;

  enum class Listed { without_new_levels, with_new_levels };
  // Changes the levels in an image's stored attributes, which keep their version and all else.
  // Throws ErrorKind::changed if they list a level that the update does not know.
  void list_levels(const std::string& image, Listed listed, Json& attributes) const;

 private:
  void keep_folders_to(const std::string& key);

  std::shared_ptr<Store> store_;
  DatasetModel dataset_;
  std::set<std::string> stated_groups_;  // The groups that have metadata now.
  std::set<std::string> listed_levels_;  // All that any image lists now.
  std::set<std::string> old_levels_;
  std::set<std::string> new_levels_;
  std::set<std::string> folders_;
  std::uint64_t memory_ = 0;
};

}  // namespace headrace
