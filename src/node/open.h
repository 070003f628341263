// Opening arrays and groups for callers that have a Call. All of it is thread-safe.
#pragma once

#include <memory>
#include <string>

#include "format/node.h"
#include "headrace/group.h"
#include "node/array_state.h"

namespace headrace {

struct Group::State {
  Location location;
  Mode mode;
  std::shared_ptr<Store> store;
  GroupMetadata metadata;
  bool uses_consolidated_metadata = true;
  // For the root of a source that is not stored (detail/description.h): all that lies below it.
  std::optional<std::vector<Member>> described_members = {};
};

ArrayOrGroup open_any(const Location& location, Array::Mode mode, Call& call);
// A group is an error.
Array open_array(const Location& location, Call& call, Array::Mode mode = Array::Mode::read);
// As Group::at().
ArrayOrGroup open_member(const Group& group, const std::string& path, Call& call);

// Whether the group's members may be taken from its consolidated metadata, unchecked.
bool trusts_consolidated_metadata(const Group::State& group);

// What is stored at `path`, with no search for members: where there is nothing, that is a group
// whose metadata is not stated. Below a folder of an archive, the path must be one name.
Node read_member(const Group::State& group, const std::string& path,
                 bool from_consolidated_metadata, Call& call);
Node unstated_member(const Group::State& group, const std::string& path);
// The handle for such a node.
ArrayOrGroup member_handle(const Group::State& group, const std::string& path, Node node);

// Whether a folder without metadata leads to an array or a group, as far as a short search shows.
bool leads_to_nodes(const Location& location, Call& call);

}  // namespace headrace
