// The metadata at the root of a store: finding, reading and writing it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "format/document.h"
#include "format/group_metadata.h"
#include "store/store.h"

namespace headrace {

enum class NodeKind { none, array, group };

// What is at a place: an array, a group or neither.
struct Node {
  // For what lies inside a file, this may only give names; an array's locator does the reading.
  std::shared_ptr<Store> store;
  std::optional<Metadata> metadata = {};
  std::optional<GroupMetadata> group = {};

  bool exists() const { return metadata || group; }
};

// Reading, in node.cc.

// Looks no deeper than it must, so that an array which we cannot read is still an array.
NodeKind find_node(Store& store, Call& call);
struct NodeMark {
  NodeKind kind = NodeKind::none;
  Format format = Format::zarr3;
};
// The same, with the format.
NodeMark mark_of(Store& store, Call& call);
// Whether it is, or lies in, something whose name ends in ".n5".
bool is_under_n5_name(std::string_view location);
// Whether this is the key of an array's or a group's own metadata, at any depth.
bool is_node_key(std::string_view key);

// The Zarr or N5 node at the store's root. The format of the group above is tried first.
Node read_node(std::shared_ptr<Store> store, std::optional<Format> above, Call& call);
// The same from what a consolidated metadata has at `path`, without a request.
Node catalogued_node(std::shared_ptr<Store> store,
                     const ConsolidatedMetadata& consolidated_metadata, const std::string& path,
                     const Call& call);
// Empty if there is no node. A group is an error.
std::optional<Metadata> read_metadata(Store& store, Call& call);
// The key of an array's own document, and what that says without any other. Empty for a group's.
const char* array_key(Format format);
std::optional<Metadata> parse_array_document(const Store& store, Format format,
                                             const std::string& text);
// Those in .zattrs, as in Metadata.
std::string read_zarr2_group_attributes(Store& store, Call& call);

// Creating, in node_create.cc.

// What describes the array, with keys in its own folder. The last one makes it appear.
std::vector<NewDocument> metadata_documents(const Metadata& metadata);
// Makes the array appear. False if `exclusive` is set and there is one already.
[[nodiscard]] bool write_metadata(Store& store, const Metadata& metadata, bool exclusive,
                                  const DraftOptions& options, Call& call);
// A new group's attributes as they will be stored. Throws ErrorKind::invalid_argument.
std::string new_group_attributes(const std::string& given, Format format, const Call& call);
// As write_metadata(), for a group with such attributes.
[[nodiscard]] bool write_group(Store& store, Format format, const std::string& attributes,
                               bool exclusive, const DraftOptions& options, Call& call);
// Marks an N5 container as one, unless it has attributes already.
void write_n5_root(Store& root, bool sync, Call& call);
// All that write_metadata() writes, as one text.
std::string metadata_text(const Metadata& metadata);
// Warns if the attributes will change on being written, because JSON cannot hold them.
void warn_of_non_finite(const Json& attributes, const Call& call);

// Updating, in node_update.cc.

// These change the stored metadata and leave the rest of it as it is, also if someone else
// changes it at the same time. They return the result.
Metadata store_shape(Store& store, const Metadata& metadata, const Shape& shape, bool sync,
                     Call& call);
Metadata store_attributes(Store& store, const Metadata& metadata, const std::string& set,
                          const std::vector<std::string>& remove, bool sync, Call& call);
// Returns the group's attributes as they are now.
std::string store_attributes(Store& store, const GroupMetadata& group, const std::string& set,
                             const std::vector<std::string>& remove, bool sync, Call& call);
// Changes a document that way, and returns it as it is now stored. Only a .zattrs may be absent.
Json change_document(Store& store, const std::string& key, FunctionRef<void(Json&)> change,
                     bool sync, Call& call, NonFinite new_style = NonFinite::quoted);

}  // namespace headrace
