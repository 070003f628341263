// An in-memory description of the dataset that a copy is going to write.
//
// The model starts as a mirror of the source. Each convention then edits it in turn: OME-Zarr
// (ome/), xarray and CF (xarray_*), and new images, levels and labels (image/). Finally copy/spec
// chooses the layouts and turns it into a CopySpec. Nothing in this folder writes to a store.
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
#include "meaning/json_members.h"
#include "node/listing/tree.h"

namespace headrace {

// One group of the destination.
struct GroupModel {
  // Whether the group is an OME-Zarr image, a label image, or neither.
  enum class Role { other, image, label };

  std::string attributes = "{}";  // JSON text, as in Metadata.
  Role role = Role::other;
};

// One array of the destination, and where its values come from.
struct ArrayModel {
  enum class Role {
    other,
    variable,  // A variable of an xarray dataset.
    image,     // The full resolution of an image.
    level,     // A coarser level, or a level of a label image.
  };
  // A pyramid level that the copy computes.
  struct Level {
    std::string path;
    Halving halving;
  };

  ArrayModel(const Array& array, const Selection& selection);
  ArrayModel(const View& view, const Selection& selection);

  // The metadata of the source array, or null if the source is in memory.
  const Metadata* stored() const;
  const DataType& type() const;
  Shape source_shape() const;
  // The axes of the source that remain after the selection. An integer index drops an axis.
  std::vector<int> kept_axes() const;

  std::variant<Array, View> source;
  Selection select;
  Shape shape;
  DimensionNames dims;
  std::string attributes = "{}";
  Role role = Role::other;
  bool reordered = false;  // Whether `source` has its axes in another order than the stored array.
  // If set, `fill` and `fill_stated` replace the source's fields of the same names in Metadata.
  std::optional<Fill> fill;
  bool fill_stated = true;
  // The coarser levels to compute from this array. Each is downsampled from the one before it.
  std::vector<Level> levels;
};

// Returns the array transposed, so that its selected axis `order[i]` becomes axis i.
ArrayModel reordered(const ArrayModel& array, const std::vector<int>& order);

// Collects warnings and merges those with the same text, so that a problem which all wells of a
// plate share is reported once.
class WarningSet {
 public:
  void add(const std::string& path, const std::string& text);
  // Logs each text once, with the first path that it applies to. `dataset` is the source's name.
  void report(const std::string& dataset, const Call& call) const;

 private:
  struct Where {
    std::string first_path;
    std::size_t other_count = 0;
  };
  std::map<std::string, Where> by_text_;
};

// All groups and arrays of the destination. Paths are relative to its root, whose path is empty.
struct DatasetModel {
  // The name of a member of the source, for messages.
  std::string name(const std::string& path) const;
  // Whether attributes may hold NaN and infinities. JSON forbids them, but xarray reads them.
  bool keeps_non_finite() const {
    return for_xarray && (format == Format::zarr2 || format == Format::zarr3);
  }

  std::string source;  // The name of the source, for messages.
  bool source_is_array = false;
  Format source_format = Format::zarr3;
  Format format = Format::zarr3;  // The format of the destination.
  // Both maps are sorted by path, so each group comes before its members.
  std::map<std::string, GroupModel> groups;
  std::map<std::string, ArrayModel> arrays;
  // Files to write that are neither arrays nor metadata of the format, by key, such as OME-XML.
  std::map<std::string, std::string> documents;
  // If an image's depth is only a guess, and so is not downsampled: the dims that would confirm it.
  std::vector<std::string> guessed_dims;
  std::string axes;           // As Stats::axes.
  bool for_xarray = false;    // Whether xarray is expected to open the destination.
  bool consolidated = false;  // Whether to write consolidated metadata.
  WarningSet warnings;
};

// Returns a model that mirrors `tree`, for a destination in `format`.
DatasetModel make_dataset_model(const Tree& tree, Format format);

// Joins `relative` to the path of a group. Drops empty parts and ".", and resolves ".." unless it
// leads out of the root.
std::string member_path(std::string_view group, std::string_view relative);
// The part before the last '/', which is empty for a member of the root.
std::string parent_path(std::string_view path);
// The part after the last '/'.
std::string_view base_name(std::string_view path);

}  // namespace headrace
