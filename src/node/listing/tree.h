// The complete contents of a group, as a copy needs them.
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
  // The store whose root is the group. Inside HDF5 and NetCDF files, it only gives names for
  // messages.
  std::shared_ptr<Store> store;
  // The group itself comes first, with an empty path, and each group before its members. The order
  // is the same in every run. A folder without metadata that leads to nodes counts as a group.
  std::vector<Group::Member> nodes;
  // Sorted by key. Junk such as .DS_Store, consolidated metadata and our own journals are left out.
  std::vector<SideFile> files;
  // Whether the source has consolidated metadata.
  bool consolidated = false;
  // The bytes of memory that the tree takes.
  std::uint64_t memory = 0;
};

// Lists the group. Throws if any member is unreadable or is a new node that a copy has not
// finished, and throws ErrorKind::memory before the tree outgrows the call's limit.
Tree read_tree(const Group& group, Call& call);

}  // namespace headrace
