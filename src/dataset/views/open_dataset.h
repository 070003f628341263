// A group as the views of datasets edit it: its arrays with what they mean, and the part that each
// plays in CF's or OME-Zarr's conventions.
#pragma once

#include <map>
#include <set>
#include <string>

#include "dataset/dataset_model.h"
#include "meaning/meaning.h"
#include "node/array_state.h"
#include "node/listing/tree_listing.h"

namespace headrace {

// As CopyOptions::variables and CopyOptions::exclude.
struct MemberFilter {
  bool empty() const { return variables.empty() && exclude.empty(); }

  std::vector<std::string> variables = {};
  std::vector<std::string> exclude = {};
};

struct Variable {
  enum class Role {
    data,
    index,       // The coordinate that is named after its one axis.
    coordinate,  // Another coordinate, the bounds of one, or a grid mapping.
    level,       // Of an OME-Zarr image.
    label,       // A level of a label image.
  };

  bool is_coordinate() const { return role == Role::index || role == Role::coordinate; }
  bool is_of_image() const { return role == Role::level || role == Role::label; }
  std::string name() const { return array.state().store->name(); }
  // Returns its axis with exactly this name.
  std::optional<int> axis(const std::string& name) const;

  Array array;
  // For a level, its axes are the image's. The bounds of a time have that time's units.
  Meaning meaning;
  Role role = Role::data;
  // For a level: the path of the full resolution of its image, or of the image that it labels.
  std::string full_resolution = {};
};

class OpenDataset {
 public:
  enum class Detail {
    members,
    all,  // Also its side files, and its unfinished copies.
  };

  OpenDataset(const Group& group, const MemberFilter& filter, Detail detail, Call& call);

  const std::string& name() const { return model_.source; }
  // Throws the error of the first member that cannot be opened.
  void require_readable() const;
  // Throws if the arrays depend on one another in a way that a view of all would break.
  void require_independent_arrays() const;

  // The full resolution of its first image, or else its largest data variable. Null if it has none.
  const Variable* main_variable() const;
  // The name of the axis that `given` stands for: a name in any letter case, or the number of an
  // axis of the main variable. A number stays as it is if that has no names.
  std::optional<std::string> find_axis_name(const std::string& given) const;
  std::string require_axis_name(const std::string& given) const;
  // Whether the array is derived from others, so that to_view() makes it anew.
  bool is_derived(const std::string& path) const;

  // Returns the view that has `variables` as they now are. `changed_axes` are those that were
  // selected from or joined along. The metadata of images follows each level's Variable::meaning.
  Group to_view(const std::string& name, const std::set<std::string>& changed_axes, Call& call) &&;

  std::map<std::string, Variable> variables;  // By path.

 private:
  void read_images();
  void read_coordinates();
  void update_derived(const std::set<std::string>& changed_axes, Call& call);

  TreeListing listing_;
  DatasetModel model_;
};

// Returns the array with other attributes.
Array with_attributes(const Array& array, FunctionRef<void(Json&)> change);

}  // namespace headrace
