// The description of everything that a copy is to make. Building it writes nothing.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/json.h"
#include "dataset/dataset_model.h"
#include "dataset/image/image_series.h"
#include "format/document.h"
#include "format/metadata.h"
#include "format/node.h"
#include "headrace/copy.h"
#include "kernel/halve.h"
#include "node/listing/tree.h"

namespace headrace::copying {

// One array of the destination, and where its values come from.
struct NewArray {
  std::string path;  // Below the destination. Empty if that is the array itself.
  // A Halving means that this is a pyramid level, downsampled from the previous array in the list.
  // It has that array's type and fill value, and its shape halved.
  std::variant<Array, View, Halving> source;
  Selection select = {};
  // From copied_metadata() or new_metadata(). Arrays with identical metadata may share one object.
  std::shared_ptr<const Metadata> metadata;
  Shape at = {};  // The offset, if the array exists already.
};

struct CopySpec {
  // Whether the destination is itself the one array, and not a group.
  bool is_single_array() const { return arrays.size() == 1 && arrays.front().path.empty(); }

  std::string source;  // The source's name, for messages.
  // Null for values in memory. Side files are read from it, and keep their keys.
  std::shared_ptr<Store> source_store;
  std::vector<NewArray> arrays;
  std::vector<SideFile> files;
  // Written in any order, with the arrays' own metadata, once all values are in place.
  std::vector<NewDocument> documents;
  // The root's documents, which make the result appear. They are written last, one at a time.
  std::vector<NewDocument> last_documents;
  // May change an array's attributes, on any thread, once its values are in place.
  std::function<void(const NewArray& array, Metadata& metadata)> amend_metadata = {};
  // Runs once the result is published, while the journal is still there, so a rerun repeats it.
  std::function<void(bool sync, Call& call)> after_publish = {};
  // What an append does beside writing values, while it has its journal.
  struct AppendSteps {
    std::function<void(bool resumes, bool sync, Call& call)> prepare;
    std::function<void(bool sync, Call& call)> grow;
  };
  std::optional<AppendSteps> append = {};
  std::string axes = {};                       // As Stats::axes.
  std::vector<std::string> guessed_dims = {};  // As in DatasetModel.
  // The bytes of memory that the spec takes.
  std::uint64_t memory = 0;
};

// Builds the spec for copying a group, or any source with CopyOptions::pyramid. `destination` is
// the name of the destination's store.
CopySpec build_copy_spec(const CopySource& source, const std::string& destination,
                         const CopyOptions& options, Call& call);

// The same for several images of the file or folder that opens as `source`.
CopySpec build_series_spec(const Array& source, const ChosenImages& chosen,
                           const std::string& destination, const CopyOptions& options, Call& call);

// Callbacks that override the layout and attributes of each node while a spec is built. Any may be
// left empty.
struct CopySpecHooks {
  // Returns an array's layout, which is used as it is. `source.dims` already has an image's axes,
  // and `fitted` is the layout that the options would have given the array.
  std::function<Layout(const std::string& path, const Metadata& source, const Layout& fitted)>
      layout = {};
  // These change the attributes as they are about to be written.
  std::function<void(const std::string& path, Json& attributes)> group_attributes = {};
  std::function<void(const std::string& path, Json& attributes)> array_attributes = {};
};

// The same for a group that has been listed already.
CopySpec build_copy_spec(const Tree& tree, const std::string& destination,
                         const CopyOptions& options, const CopySpecHooks& hooks, Call& call);

// Builds the spec for copying one array without a pyramid. `destination` has metadata if
// CopyOptions::at is set. Otherwise `joins_group` tells whether it lies in a group.
CopySpec build_array_spec(const CopySource& source, const Node& destination, bool joins_group,
                          const CopyOptions& options, Call& call);

// Adds the arrays and documents of the finished model to the spec, and logs the model's warnings.
void complete_spec(CopySpec& spec, DatasetModel& dataset, const Layout& layout,
                   const CopySpecHooks& hooks, Call& call);

}  // namespace headrace::copying
