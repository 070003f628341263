// A dataset as it is to be, while its conventions and its layout are still being worked out.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/json.h"
#include "format/metadata.h"
#include "headrace/copy.h"
#include "kernel/halve.h"
#include "node/listing/tree.h"

namespace headrace {

struct GroupModel {
  enum class Role { other, image, label };

  std::string attributes = "{}";  // As in Metadata.
  Role role = Role::other;
};

struct ArrayModel {
  enum class Role {
    other,
    variable,  // Of a dataset as xarray reads it.
    image,     // The full resolution of an image.
    level,     // A coarser level, or a level of a label image.
  };
  struct Level {
    std::string path;
    Halving halving;
  };

  ArrayModel(const Array& array, Selection selection);
  ArrayModel(const View& view, Selection selection);

  // Null for values in memory.
  const Metadata* stored() const;
  const DataType& type() const;
  // The source's axes that the selection leaves.
  std::vector<int> kept_axes() const;

  std::variant<Array, View> source;
  Selection select;
  Shape shape;
  DimensionNames dims;
  std::string attributes = "{}";
  Role role = Role::other;
  bool reordered = false;  // Whether `source` has its axes in another order than the stored array.
  // In place of the source's, as in Metadata.
  std::optional<Fill> fill;
  bool fill_stated = true;
  // To be made from it, each from the one before.
  std::vector<Level> levels;
};

// Gathers warnings, so that a fault which all wells of a plate share is told once.
class WarningSet {
 public:
  void add(const std::string& path, const std::string& text);
  void tell(const std::string& dataset, const Call& call) const;

 private:
  struct Where {
    std::string first;
    std::size_t others = 0;
  };
  std::map<std::string, Where> by_text_;
};

struct DatasetModel {
  std::string name(const std::string& path) const;
  // Whether its readers take NaN in attributes, which JSON does not have.
  bool keeps_non_finite() const { return for_xarray && format != Format::n5; }

  std::string source;  // For people.
  bool source_is_array = false;
  Format source_format = Format::zarr3;
  Format format = Format::zarr3;
  // By path, so that each group comes before its members.
  std::map<std::string, GroupModel> groups;
  std::map<std::string, ArrayModel> arrays;
  bool for_xarray = false;
  bool consolidated = false;
  WarningSet warnings;
};

DatasetModel model_dataset(const Tree& tree, Format format);

// The path of `relative` in this group, without empty parts, "." and "..".
std::string member_path(std::string_view group, std::string_view relative);
// These two give the parts before and after the last '/'.
std::string parent_path(std::string_view path);
std::string_view last_name(std::string_view path);

// Null unless the object has a list at `key`.
const Json* list_member(const Json& object, std::string_view key);
// Moves the member at `key`, which must be there, to a name that is free. Returns that name.
std::string set_aside(Json& object, const std::string& key);

// As GroupModel::attributes and ArrayModel::attributes hold them.
inline std::string attributes_text(const Json& attributes) {
  return dump_json(attributes, -1, NonFinite::bare);
}

}  // namespace headrace
