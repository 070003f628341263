// Infers a group's contents from its attributes, for a store that cannot be listed.
#pragma once

#include <string>
#include <vector>

#include "node/open.h"

namespace headrace {

struct MemberHint {
  enum class Kind {
    guessed,   // A convention puts an array or a group here, if there is one.
    declared,  // The attributes say that there is one.
    file       // A side file may be here.
  };
  std::string path;  // Below the group.
  Kind kind = Kind::guessed;
};

// Reads the hints in the attributes of OME-Zarr of any version, and of the AnnData tables that go
// with it. Other attributes give none. Paths that leave the group are dropped with a warning.
std::vector<MemberHint> hints_of(const Group::State& group, Call& call);

}  // namespace headrace
