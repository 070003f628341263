#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "headrace/group.h"
#include "runtime/call.h"
#include "store/store.h"

namespace headrace {

// An object that is neither metadata nor a chunk, such as OME/METADATA.ome.xml.
struct SideFile {
  std::string key;
  std::uint64_t size = 0;
  std::string version;  // As Entry::version. Empty if unknown.
};

// A group with all that is under it.
struct Tree {
  // Rooted at the group. Inside HDF5 and NetCDF files, it only gives names.
  std::shared_ptr<Store> store;
  // The group itself comes first, with an empty path, and each group before its members. The order
  // is the same in every run. A folder without metadata that leads to nodes counts as a group.
  std::vector<Group::Member> nodes;
  // By key. Without desktop litter, consolidated metadata, and our own journals.
  std::vector<SideFile> files;
  // Whether the source has consolidated metadata.
  bool consolidated = false;
  // What all this holds.
  std::uint64_t memory = 0;
};

// Throws ErrorKind::memory before the tree outgrows the call's limit.
Tree read_tree(const Group& group, Call& call);

}  // namespace headrace
