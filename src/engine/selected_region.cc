#include "engine/selected_region.h"

#include "base/strings.h"
#include "headrace/detail/typed_input.h"
#include "headrace/text.h"

namespace headrace {
namespace {

AxisRange resolve(const Slice& slice, std::int64_t extent) {
  if (slice.step < 1)
    fail(ErrorKind::invalid_argument, "a step must be positive, not {}", slice.step);
  const auto bound = [&](std::int64_t index) {
    return std::clamp<std::int64_t>(index < 0 ? index + extent : index, 0, extent);
  };
  const std::int64_t start = bound(slice.start.value_or(0));
  const std::int64_t length = std::max<std::int64_t>(bound(slice.stop.value_or(extent)) - start, 0);
  const std::int64_t count = ceil_div(length, slice.step);
  return {.start = start, .step = count > 1 ? slice.step : 1, .count = count};
}

void add_axis(SelectedRegion& selected, std::size_t axis) {
  if (selected.dropped.size() == kMaxRank) {
    fail(ErrorKind::unsupported, "the two selections have more than {} axes between them",
         kMaxRank);
  }
  selected.region.insert_axis(static_cast<int>(axis));
  selected.dropped.insert(selected.dropped.begin() + static_cast<std::ptrdiff_t>(axis), true);
}

template <typename Byte, typename Void>
Strided<Byte> to_values(const BasicView<Void>& view, const SelectedRegion& selected) {
  require_same_values(view.type, view.shape, selected);
  Strided<Byte> values = {.planes = {static_cast<Byte*>(view.data)},
                          .swapped = view.swapped,
                          .strides = strides_of(view)};
  for (std::size_t axis = 0; axis < selected.dropped.size(); ++axis) {
    if (selected.dropped[axis]) values.strides.insert(static_cast<int>(axis), 0);
  }
  return values;
}

}  // namespace

std::vector<AxisRange> resolve(const Selection& given, const Shape& shape) {
  const Selection selection = without_ellipsis(given, shape.size());
  if (selection.size() > shape.size()) {
    fail(ErrorKind::out_of_range, "the selection has {}, but the shape {} has {}",
         counted_axes(selection.size()), format_shape(shape), shape.size());
  }
  std::vector<AxisRange> ranges;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (axis >= selection.size()) {
      ranges.push_back({.count = shape[axis]});
      continue;
    }
    const auto& item = selection[axis];
    if (const auto* slice = std::get_if<Slice>(&item)) {
      ranges.push_back(resolve(*slice, shape[axis]));
      continue;
    }
    const std::int64_t index = std::get<std::int64_t>(item);
    if (index < -shape[axis] || index >= shape[axis]) {
      fail(ErrorKind::out_of_range, "index {} is outside axis {} of the shape {}", index, axis,
           format_shape(shape));
    }
    ranges.push_back(
        {.start = index < 0 ? index + shape[axis] : index, .count = 1, .dropped = true});
  }
  return ranges;
}

Selection parse_selection(std::string_view text) {
  const auto refuse = [&] {
    fail(ErrorKind::invalid_argument, "'{}' is not a selection such as 0:1000,:,-512:", text);
  };
  const auto number = [&](std::string_view part) {
    const auto parsed = parse_integer(trim(part));
    if (!parsed && !trim(part).empty()) refuse();
    return parsed;
  };
  Selection selection;
  for (const std::string_view item : split(without_brackets(text), ',')) {
    if (trim(item) == "..." || trim(item) == "…") {
      selection.emplace_back(Slice{.ellipsis = true});
      continue;
    }
    const auto parts = split(item, ':');
    const auto first = number(parts[0]);
    if (parts.size() == 1 && first) {
      selection.emplace_back(*first);
      continue;
    }
    if (parts.size() == 1 || parts.size() > 3) refuse();
    selection.emplace_back(
        Slice{first, number(parts[1]), parts.size() == 3 ? number(parts[2]).value_or(1) : 1});
  }
  return selection;
}

NamedSelection parse_named_selection(std::string_view text) {
  NamedSelection named;
  for (const std::string_view item : split(without_brackets(text), ',')) {
    const std::size_t equals = item.rfind('=');
    const std::string_view name = trim(item.substr(0, equals));
    if (equals == std::string_view::npos || name.empty()) {
      fail(ErrorKind::invalid_argument, "'{}' does not name each axis, as time=0:744,level=3 does",
           text);
    }
    try {
      named.emplace_back(name, parse_selection(item.substr(equals + 1)).front());
    } catch (const Error& error) {
      fail(error.kind(), "{}. An axis takes positions, as in time=0:744, and not coordinates.",
           error.what());
    }
  }
  return named;
}

SelectedRegion::SelectedRegion(const ArrayRegion& array, const Selection& selection)
    : region(array) {
  int axis = 0;
  for (const AxisRange& range : resolve(selection, array.grid.shape.to_shape())) {
    region.window.start[axis] = range.start;
    region.window.step[axis] = range.step;
    region.count[axis++] = range.count;
    dropped.push_back(range.dropped);
  }
  if (dropped.empty()) add_axis(*this, 0);
}

SelectedRegion::SelectedRegion(const ArrayRegion& array, const Shape& offset, const Shape& shape)
    : SelectedRegion(array, Selection()) {
  const Shape whole = this->shape();
  if (offset.size() != whole.size() || shape.size() != whole.size()) {
    fail(ErrorKind::invalid_argument,
         "{}: has the shape {}, so the source's shape {} and the offset {} need as many axes",
         array.store->name(), format_shape(whole), format_shape(shape), format_shape(offset));
  }
  for (std::size_t axis = 0; axis < whole.size(); ++axis) {
    if (offset[axis] < 0 || offset[axis] > whole[axis] - shape[axis]) {
      fail(ErrorKind::out_of_range, "{}: a region of {} at the offset {} lies outside its shape {}",
           array.store->name(), format_shape(shape), format_shape(offset), format_shape(whole));
    }
    region.window.start[static_cast<int>(axis)] = offset[axis];
    region.count[static_cast<int>(axis)] = shape[axis];
  }
}

std::vector<int> SelectedRegion::kept_axes() const {
  std::vector<int> axes;
  for (int axis = 0; axis < region.count.rank(); ++axis) {
    if (!dropped[axis]) axes.push_back(axis);
  }
  return axes;
}

Shape SelectedRegion::shape() const {
  Shape result;
  for (const int axis : kept_axes()) result.push_back(region.count[axis]);
  return result;
}

void align(SelectedRegion& a, SelectedRegion& b) {
  for (std::size_t axis = 0; axis < std::max(a.dropped.size(), b.dropped.size()); ++axis) {
    const bool in_a = axis < a.dropped.size() && a.dropped[axis];
    const bool in_b = axis < b.dropped.size() && b.dropped[axis];
    if (in_a != in_b) add_axis(in_a ? b : a, axis);
  }
}

void require_same_values(const DataType& type, const Shape& shape, const SelectedRegion& selected) {
  const DataType wanted = selected.region.metadata->type;
  if (type != wanted) {
    fail(ErrorKind::invalid_argument, "{}: has the data type {}, but the values are {}",
         selected.region.store->name(), wanted.name(), type.name());
  }
  if (shape != selected.shape()) {
    fail(ErrorKind::invalid_argument, "{}: the selection has the shape {}, but the values have {}",
         selected.region.store->name(), format_shape(selected.shape()), format_shape(shape));
  }
}

template <typename Void>
Dims strides_of(const BasicView<Void>& view) {
  check_shape(view.shape, view.type.size);
  if (view.strides.empty()) {
    return c_strides(Dims(view.shape), static_cast<std::int64_t>(view.type.size));
  }
  if (view.strides.size() != view.shape.size()) {
    fail(ErrorKind::invalid_argument, "the view has {} for {}",
         counted(view.strides.size(), "stride"), counted_axes(view.shape.size()));
  }
  return Dims(view.strides);
}

template Dims strides_of(const View& view);
template Dims strides_of(const MutableView& view);

Values values_of(const View& view, const SelectedRegion& selected) {
  return to_values<const std::byte>(view, selected);
}

MutableValues values_of(const MutableView& view, const SelectedRegion& selected) {
  return to_values<std::byte>(view, selected);
}

View select(const View& view, const Selection& selection) {
  const Shape strides = strides_of(view).to_shape();
  View part = {.type = view.type, .swapped = view.swapped};
  std::int64_t offset = 0;
  std::size_t axis = 0;
  for (const AxisRange& range : resolve(selection, view.shape)) {
    const std::int64_t stride = strides[axis++];
    if (range.count > 0) offset += range.start * stride;
    if (range.dropped) continue;
    part.shape.push_back(range.count);
    part.strides.push_back(stride * range.step);
  }
  part.data = static_cast<const std::byte*>(view.data) + offset;
  return part;
}

}  // namespace headrace
