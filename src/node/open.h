// Opening arrays and groups for callers that have a Call. All of it is thread-safe.
#pragma once

#include <memory>
#include <string>

#include "format/node.h"
#include "headrace/group.h"
#include "node/array_state.h"

namespace headrace {

struct ViewMembers;

struct Group::State {
  Location location;
  Mode mode;
  std::shared_ptr<Store> store;
  GroupMetadata metadata;
  bool uses_consolidated_metadata = true;
  // Set for a view, whose members are these and not what its store holds.
  std::shared_ptr<const ViewMembers> view = {};
};

ArrayOrGroup open_any(const Location& location, Array::Mode mode, Call& call);
// Throws if the location is a group.
Array open_array(const Location& location, Call& call, Array::Mode mode = Array::Mode::read);
// As Group::at().
ArrayOrGroup open_member(const Group& group, const std::string& path, Call& call);

// Whether the group's members may be taken from its consolidated metadata, unchecked.
bool trusts_consolidated_metadata(const Group::State& group);

// Reads the metadata at `path`, without searching for members. If there is none, the result is an
// implicit group, whose GroupMetadata::stated is false. Inside an archive, the path must be a
// single name.
Node read_member(const Group::State& group, const std::string& path,
                 bool from_consolidated_metadata, Call& call);
// The implicit group at `path`. Makes no request.
Node implicit_member(const Group::State& group, const std::string& path);
// Makes the handle for a node from one of those two functions.
ArrayOrGroup member_handle(const Group::State& group, const std::string& path, Node node);

// Whether a folder without metadata has an array or a group below it, as far as a short search
// shows.
bool has_nodes_below(const Location& location, Call& call);

}  // namespace headrace
