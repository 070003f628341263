// Lists and follows the links of a group, without ever leaving the file.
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

// Returns them in creation order if the file tracks that, and otherwise by name.
std::vector<Link> links_of(hid_t group);

// Opens the object at `path`, which may be absolute. The result is empty if there is none. It
// follows soft links, and throws ErrorKind::unsupported for an external link or a cycle.
Handle follow(hid_t group, std::string_view path);

}  // namespace headrace::hdf5
