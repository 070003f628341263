// Finds, reads, creates and updates the Zarr or N5 metadata at the root of a store. To open a
// location whatever its format, use open_node() in open_node.h.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "format/document.h"
#include "format/group_metadata.h"
#include "store/store.h"

namespace headrace {

class PinnedFile;
class RectilinearArray;
struct TiffFolder;

enum class NodeKind { none, array, group };

// What was found at a location: an array, a group or neither.
struct Node {
  // The store whose root is the node. For a node inside a file, it may hold no objects and serve
  // only to name things in messages, since the array's Locator does the reading.
  std::shared_ptr<Store> store;
  std::optional<Metadata> metadata = {};    // Set for an array.
  std::optional<GroupMetadata> group = {};  // Set for a group.
  // These describe values that lie in other arrays. view/assemble.h makes them one array.
  std::shared_ptr<const TiffFolder> tiff_folder = {};
  std::shared_ptr<const PinnedFile> bdv_xml = {};
  std::shared_ptr<const RectilinearArray> rectilinear = {};

  bool exists() const { return metadata || group || tiff_folder || bdv_xml || rectilinear; }
};

// Reading, in node.cc.

// Tells what is at the store's root. It does not interpret an array's metadata, so an array that we
// cannot read still counts as an array.
NodeKind find_node(Store& store, Call& call);
struct NodeIdentity {
  NodeKind kind = NodeKind::none;
  Format format = Format::zarr3;
};
// As find_node(), but also tells the format.
NodeIdentity identify_node(Store& store, Call& call);
// Whether the location, or a folder above it, has a name that ends in ".n5".
bool is_under_n5_name(std::string_view location);
// Whether this is the key of an array's or a group's own metadata, at any depth.
bool is_node_key(std::string_view key);

// Reads the Zarr or N5 node at the store's root. `above` is the parent group's format, if known,
// which is tried first to save requests.
Node read_node(std::shared_ptr<Store> store, std::optional<Format> above, Call& call);
// As read_node(), but takes the node at `path` from consolidated metadata, without any request.
Node consolidated_node(std::shared_ptr<Store> store,
                       const ConsolidatedMetadata& consolidated_metadata, const std::string& path,
                       const Call& call);
// Reads the array at the store's root. Returns nothing if there is no node, and throws for a group.
std::optional<Metadata> read_metadata(Store& store, Call& call);
// The key of an array's metadata document, such as ".zarray".
const char* array_key(Format format);
// Parses that document alone, so without .zattrs. Returns nothing if it describes a group.
std::optional<Metadata> parse_array_document(const Store& store, Format format,
                                             const std::string& text);
// Returns the attributes in .zattrs, in the form of Metadata::attributes.
std::string read_zarr2_group_attributes(Store& store, Call& call);

// Creating, in node_create.cc.

// The documents that describe the array, with keys relative to its folder. They must be written in
// order, because the last one makes the array visible to readers.
std::vector<NewDocument> metadata_documents(const Metadata& metadata);
// Writes those documents. Returns false if `exclusive` is set and one of them already exists.
[[nodiscard]] bool write_metadata(Store& store, const Metadata& metadata, bool exclusive,
                                  const DraftOptions& options, Call& call);
// A new group's attributes as they will be stored. Throws ErrorKind::invalid_argument.
std::string new_group_attributes(const std::string& given, Format format, const Call& call);
// As write_metadata(), for a group with such attributes.
[[nodiscard]] bool write_group(Store& store, Format format, const std::string& attributes,
                               bool exclusive, const DraftOptions& options, Call& call);
// Marks a folder as the root of an N5 container, unless it already has an attributes.json.
void write_n5_root(Store& root, bool sync, Call& call);
// All that write_metadata() writes, as one text.
std::string metadata_text(const Metadata& metadata);
// Warns if the attributes will change on being written, because JSON cannot hold them.
void warn_of_non_finite(const Json& attributes, const Call& call);

// Updating, in node_update.cc.

// These functions change one part of the stored metadata and preserve the rest, even if another
// writer changes it concurrently. They return the updated metadata. `set` is a JSON object of the
// attributes to add or replace, and `remove` names those to delete.
Metadata update_stored_shape(Store& store, const Metadata& metadata, const Shape& shape, bool sync,
                             Call& call);
// `change_shape` gets the shape that is stored.
Metadata update_stored_shape(Store& store, const Metadata& metadata,
                             FunctionRef<void(Shape&)> change_shape, bool sync, Call& call);
Metadata update_stored_attributes(Store& store, const Metadata& metadata, const std::string& set,
                                  const std::vector<std::string>& remove, bool sync, Call& call);
// Returns the group's updated attributes.
std::string update_stored_attributes(Store& store, const GroupMetadata& group,
                                     const std::string& set, const std::vector<std::string>& remove,
                                     bool sync, Call& call);
// Applies `change` to a stored JSON document, and retries if another writer interferes. Returns the
// document as stored. The document must exist, unless it is a .zattrs. `new_style` spells NaN and
// Infinity, unless the document already has bare ones.
Json change_document(Store& store, const std::string& key, FunctionRef<void(Json&)> change,
                     bool sync, Call& call, NonFinite new_style = NonFinite::quoted);

}  // namespace headrace
