#include "dataset/dataset_model.h"

#include <nlohmann/json.hpp>

#include "base/strings.h"
#include "engine/selected_region.h"
#include "node/array_state.h"
#include "view/transposed.h"

namespace headrace {

ArrayModel::ArrayModel(const Array& array, const Selection& selection)
    : source(array),
      select(without_ellipsis(selection, array.shape().size())),
      shape(array.selected_shape(select)),
      attributes(stored()->attributes) {
  if (stored()->dims.empty()) return;
  for (const int axis : kept_axes()) dims.push_back(stored()->dims[axis]);
}

ArrayModel::ArrayModel(const View& view, const Selection& selection)
    : source(view),
      select(without_ellipsis(selection, view.shape.size())),
      shape(headrace::select(view, select).shape) {}

const Metadata* ArrayModel::stored() const {
  const auto* array = std::get_if<Array>(&source);
  return array != nullptr ? &array->state().metadata : nullptr;
}

const DataType& ArrayModel::type() const {
  const Metadata* const metadata = stored();
  return metadata != nullptr ? metadata->type : std::get<View>(source).type;
}

Shape ArrayModel::source_shape() const {
  const Metadata* const metadata = stored();
  return metadata != nullptr ? metadata->grid.shape.to_shape() : std::get<View>(source).shape;
}

std::vector<int> ArrayModel::kept_axes() const {
  std::vector<int> axes;
  for (std::size_t axis = 0; axes.size() < shape.size(); ++axis) {
    if (axis >= select.size() || std::holds_alternative<Slice>(select[axis])) {
      axes.push_back(static_cast<int>(axis));
    }
  }
  return axes;
}

ArrayModel reordered(const ArrayModel& array, const std::vector<int>& order) {
  const std::vector<int> kept = array.kept_axes();
  std::vector<int> all(array.source_shape().size());
  for (std::size_t axis = 0; axis < all.size(); ++axis) all[axis] = static_cast<int>(axis);
  for (std::size_t at = 0; at < kept.size(); ++at) all[kept[at]] = kept[order[at]];
  Selection select;
  for (const int axis : all) {
    select.push_back(axis < std::ssize(array.select) ? array.select[axis] : Slice());
  }
  if (const auto* stored = std::get_if<Array>(&array.source)) {
    ArrayModel result(transposed(*stored, all), select);
    result.reordered = true;
    return result;
  }
  const View& view = std::get<View>(array.source);
  const Dims strides = strides_of(view);
  View result = view;
  result.strides.clear();
  for (std::size_t at = 0; at < all.size(); ++at) {
    result.shape[at] = view.shape[all[at]];
    result.strides.push_back(strides[all[at]]);
  }
  return {result, select};
}

void WarningSet::add(const std::string& path, const std::string& text) {
  const auto [where, inserted] = by_text_.try_emplace(text, Where{path});
  if (!inserted && where->second.first_path != path) ++where->second.other_count;
}

void WarningSet::report(const std::string& dataset, const Call& call) const {
  for (const auto& [text, where] : by_text_) {
    const char* const separator = where.first_path.empty() ? "" : "/";
    const std::string others =
        where.other_count > 0 ? fmt::format(" (and {} more)", where.other_count) : "";
    call.warn(fmt::format("{}{}{:.200}{}: {}", dataset, separator, where.first_path, others, text));
  }
}

std::string DatasetModel::name(const std::string& path) const {
  return path.empty() || source_is_array ? source : source + '/' + path;
}

DatasetModel make_dataset_model(const Tree& tree, Format format) {
  DatasetModel dataset = {
      .source = tree.store->name(), .format = format, .consolidated = tree.consolidated};
  const std::string root_format = std::get<Group>(tree.nodes.front().node).format();
  for (const Format known : {Format::zarr2, Format::n5, Format::hdf5, Format::netcdf}) {
    if (format_name(known) == root_format) dataset.source_format = known;
  }
  for (const auto& [path, node] : tree.nodes) {
    if (dataset.groups.contains(path) || dataset.arrays.contains(path)) {
      fail(ErrorKind::damaged, "{}: two members have this name", dataset.name(path));
    }
    if (const auto* group = std::get_if<Group>(&node)) {
      dataset.groups[path].attributes = group->attributes();
    } else {
      dataset.arrays.try_emplace(path, std::get<Array>(node), Selection());
    }
  }
  return dataset;
}

std::string member_path(std::string_view group, std::string_view relative) {
  std::string path(group);
  for (const std::string_view part : split(relative, '/')) {
    if (part.empty() || part == ".") continue;
    if (part == ".." && !path.empty() && base_name(path) != "..") {
      path = parent_path(path);
    } else {
      path.append(path.empty() ? "" : "/").append(part);
    }
  }
  return path;
}

std::string parent_path(std::string_view path) {
  const std::size_t slash = path.rfind('/');
  return std::string(path.substr(0, slash == std::string_view::npos ? 0 : slash));
}

std::string_view base_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

}  // namespace headrace
