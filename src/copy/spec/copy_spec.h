// What a copy is to make. Designing it writes nothing.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/json.h"
#include "format/document.h"
#include "format/metadata.h"
#include "headrace/copy.h"
#include "kernel/halve.h"
#include "node/listing/tree.h"

namespace headrace {

struct NewArray {
  std::string path;  // Below the destination. Empty if that is the array itself.
  // With a Halving, it is made from the array before it in the list. Its shape is that one's,
  // halved, and it has the same type and fill value.
  std::variant<Array, View, Halving> source;
  Selection select = {};
  // As copied_metadata() or new_metadata() gives it. Arrays that are alike may share one.
  std::shared_ptr<const Metadata> metadata;
};

struct CopySpec {
  // Whether the destination is itself the one array, and not a group.
  bool is_single_array() const { return arrays.size() == 1 && arrays.front().path.empty(); }

  std::string source;  // For people.
  // Null for values in memory. Side files are read from it, and keep their keys.
  std::shared_ptr<Store> source_store;
  std::vector<NewArray> arrays;
  std::vector<SideFile> files;
  // Written in any order, with the arrays' own metadata, once all values are in place.
  std::vector<NewDocument> documents;
  // Then these, one after another: the root's, which make the result appear.
  std::vector<NewDocument> last_documents;
  // May change an array's attributes, on any thread, once its values are in place.
  std::function<void(const NewArray& array, Metadata& metadata)> amend = {};
  // What all this holds.
  std::uint64_t memory = 0;
};

// For a group, or for any source with CopyOptions::pyramid. The same source and options always give
// the same arrays and files, in the same order. `destination` is its store's name.
CopySpec design_copy(const CopySource& source, const std::string& destination,
                     const CopyOptions& options, Call& call);

// The last word on what becomes of each node of a tree. Any may be left empty.
struct DesignHooks {
  // An array's layout, which is taken exactly. `source.dims` has an image's axes already, and
  // `fitted` is what the options would have given the array.
  std::function<Layout(const std::string& path, const Metadata& source, const Layout& fitted)>
      layout = {};
  // These change the attributes as they are about to be written.
  std::function<void(const std::string& path, Json& attributes)> group_attributes = {};
  std::function<void(const std::string& path, Json& attributes)> array_attributes = {};
};

CopySpec design_copy(const Tree& tree, const std::string& destination, const CopyOptions& options,
                     const DesignHooks& hooks, Call& call);

}  // namespace headrace
