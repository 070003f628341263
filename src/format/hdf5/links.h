#pragma once

#include <optional>
#include <string>
#include <vector>

#include "format/hdf5/library.h"

namespace headrace::hdf5 {

struct Link {
  std::string name;
  haddr_t address = HADDR_UNDEF;  // Only a hard link has one.
};

// In the order of their making, if the file knows it, and otherwise by name.
std::vector<Link> links_of(hid_t group);

// What is at `path`, which may be absolute; empty if nothing is. Follows soft links, and throws
// ErrorKind::unsupported for those that leave the file or go round in a circle.
Handle follow(hid_t group, std::string_view path);

}  // namespace headrace::hdf5
