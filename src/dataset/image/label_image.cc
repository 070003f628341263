#include "dataset/image/label_image.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>

#include "base/bytes.h"
#include "dataset/array_conversion.h"
#include "dataset/image/label_axes.h"
#include "dataset/image/pyramid.h"
#include "dataset/image/pyramid_from_ome.h"
#include "dataset/ome/ome_coordinate_systems.h"
#include "dataset/ome/ome_multiscales.h"
#include "engine/selected_region.h"
#include "node/array_state.h"

namespace headrace {
namespace {

// Returns the array with `ranges` applied to what it selects.
ArrayModel with_ranges(ArrayModel array, const std::vector<AxisRange>& ranges) {
  const std::vector<AxisRange> outer = resolve(array.select, array.source_shape());
  const DimensionNames dims = std::exchange(array.dims, {});
  array.select.clear();
  array.shape.clear();
  std::size_t kept = 0;
  for (const AxisRange& range : outer) {
    const AxisRange inner = range.dropped ? AxisRange{.dropped = true} : ranges[kept++];
    const std::int64_t start = range.start + inner.start * range.step;
    const std::int64_t step = range.step * inner.step;
    if (inner.dropped) {
      array.select.emplace_back(start);
      continue;
    }
    array.select.emplace_back(Slice{start, start + inner.count * step, step});
    array.shape.push_back(inner.count);
    if (!dims.empty()) array.dims.push_back(dims[kept - 1]);
  }
  return array;
}

// OME-Zarr allows only integers as labels. A boolean has the same byte as the integer 0 or 1.
ArrayModel with_integer_type(ArrayModel array) {
  using Kind = DataType::Kind;
  const Kind kind = array.type().kind;
  if (kind == Kind::signed_integer || kind == Kind::unsigned_integer) return array;
  if (kind != Kind::boolean) {
    fail(ErrorKind::invalid_argument, "a label image needs integers, not {}", array.type().name());
  }
  if (auto* view = std::get_if<View>(&array.source)) {
    view->type.kind = Kind::unsigned_integer;
    return array;
  }
  auto state = std::make_shared<Array::State>(std::get<Array>(array.source).state());
  state->metadata.type.kind = Kind::unsigned_integer;
  array.source = Array(std::move(state));
  return array;
}

// Returns the items at these positions.
template <typename List>
List picked(const List& list, const std::vector<int>& positions) {
  List result;
  std::ranges::for_each(positions, [&](int position) { result.push_back(list[position]); });
  return result;
}

LevelTransform picked_transform(const LevelTransform& transform, const std::vector<int>& axes) {
  return {picked(transform.scale, axes), picked(transform.translation, axes)};
}

// Returns the halving that turns one shape into the other, if there is one.
std::optional<Halving> halving_between(const Shape& finer, const Shape& coarser) {
  const auto factor = [&](int axis) { return finer[axis] == coarser[axis] ? 1 : 2; };
  const Halving halving = {each_axis(static_cast<int>(finer.size()), factor), Halving::Rule::mode};
  const bool fits = halving.halved(Dims(finer)) == Dims(coarser) && halving.factors.product() <= 8;
  return fits ? std::optional(halving) : std::nullopt;
}

// Picks the value nearest to the centre of each of `count` blocks along an axis of this `extent`.
// `ratio` is that of the two scales. If the blocks have no whole size, it picks more than `count`.
AxisRange block_centres(std::int64_t extent, std::int64_t count, double ratio) {
  if (count < 1 || count >= extent) return {.count = extent};
  for (const double size : {ratio, static_cast<double>(extent) / static_cast<double>(count)}) {
    if (!(size >= 1 && size < 0x1p62)) continue;
    const std::int64_t step = std::llround(size);
    if (count != extent / step && count != ceil_div(extent, step)) continue;
    return {std::min((step - 1) / 2, extent - 1 - (count - 1) * step), step, count};
  }
  return {0, extent / count, ceil_div(extent, extent / count)};
}

// Adds the levels of a label image whose full resolution is in the dataset as "0".
//
// A level that is the one before it halved is the mode of that. Any other, as where the image
// rounds an odd extent down or has a factor of four, is subsampled from the source.
class LabelLevelBuilder {
 public:
  // `axes` are those of the image that the labels have, and `first` is the level that they fit.
  LabelLevelBuilder(const LabelledImage& image, std::vector<int> axes, std::size_t first,
                    Meaning meaning, DatasetModel& dataset)
      : image_(image),
        axes_(std::move(axes)),
        first_(first),
        meaning_(std::move(meaning)),
        dataset_(dataset),
        full_(dataset.arrays.at("0")),
        last_read_(&dataset.arrays.at("0")),
        shape_(full_.shape),
        transform_(transform_at(first)) {}

  // `given` are coarser levels that exist already, and are used where they fit.
  void build(const std::vector<ArrayModel>& given, Json& entry) {
    entry["datasets"] = Json::array();
    list_level(entry);
    for (std::size_t level = first_ + 1; level < image_.levels.size(); ++level) {
      const std::size_t number = level - first_;
      const Shape shape = shape_at(level);
      transform_ = transform_at(level);
      if (number <= given.size() && given[number - 1].shape == shape &&
          given[number - 1].dims == full_.dims) {
        add_read_level(number, given[number - 1]);
      } else if (const auto halving = halving_between(shape_, shape)) {
        add_halved_level(number, *halving);
      } else {
        add_subsampled_level(number, shape);
      }
      list_level(entry);
    }
    // Labels of a coarser level go on beyond the image's last, since both need the same number.
    std::vector<std::string> paths;
    std::vector<Halving> halvings;
    for (std::size_t number = image_.levels.size() - first_; number < image_.levels.size();
         ++number) {
      paths.push_back(std::to_string(number));
      add_halved_level(number, halvings.emplace_back(further_halving()));
    }
    append_levels(entry, transform_, paths, halvings, Halving::Rule::mode);
    if (is_subsampled_) {
      entry["metadata"]["description"] =
          "Each level is the mode of the level before it, or is subsampled from the first.";
    }
  }

 private:
  LevelTransform transform_at(std::size_t level) const {
    return picked_transform(image_.levels[level].transform, axes_);
  }

  Shape shape_at(std::size_t level) const {
    Shape shape = picked(image_.levels[level].shape, axes_);
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (full_.shape[axis] == 1) shape[axis] = 1;
    }
    return shape;
  }

  // Halves the spatial axes that the image's last level has shortened.
  Halving further_halving() const {
    const Shape finer = shape_at(image_.levels.size() - 1);
    const Shape before = picked(image_.levels[image_.levels.size() - 2].shape, axes_);
    const auto factor = [&](int axis) {
      return meaning_.axes[axis].spatial() && shape_[axis] > 1 && finer[axis] < before[axis] ? 2
                                                                                             : 1;
    };
    return {each_axis(static_cast<int>(shape_.size()), factor), Halving::Rule::mode};
  }

  void list_level(Json& entry) const {
    const std::string path = std::to_string(entry["datasets"].size());
    entry["datasets"].push_back(
        {{"path", path}, {kTransformations, transform_to_json(transform_)}});
  }

  void add_halved_level(std::size_t number, const Halving& halving) {
    std::vector<Halving> one = {halving};
    skip_missing(meaning_, one);
    last_read_->levels.push_back({std::to_string(number), one.front()});
    shape_ = halving.halved(Dims(shape_)).to_shape();
  }

  void add_read_level(std::size_t number, ArrayModel array) {
    array.role = ArrayModel::Role::level;
    shape_ = array.shape;
    last_read_ = &dataset_.arrays.emplace(std::to_string(number), std::move(array)).first->second;
  }

  void add_subsampled_level(std::size_t number, const Shape& shape) {
    const LevelTransform full = transform_at(first_);
    std::vector<AxisRange> ranges;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      ranges.push_back(
          block_centres(full_.shape[axis], shape[axis], transform_.scale[axis] / full.scale[axis]));
      if (ranges.back().count == shape[axis]) continue;
      transform_.scale[axis] = full.scale[axis] * static_cast<double>(ranges.back().step);
      transform_.translation[axis] = full.translation[axis];
    }
    ArrayModel array = with_ranges(full_, ranges);
    array.attributes = "{}";
    add_read_level(number, std::move(array));
    is_subsampled_ = true;
  }

  const LabelledImage& image_;
  const std::vector<int> axes_;
  const std::size_t first_;
  const Meaning meaning_;
  DatasetModel& dataset_;
  const ArrayModel full_;  // Without coarser levels.
  ArrayModel* last_read_;  // The last level that is read from the source.
  // These are of the last level so far.
  Shape shape_;
  LevelTransform transform_;
  bool is_subsampled_ = false;
};

// Drops the surplus axes of the array, and puts the others in the image's order. `axes` is
// LabelMatch::axes, and gets the same changes.
ArrayModel arranged_like_image(const ArrayModel& array, std::vector<int>& axes) {
  std::vector<AxisRange> ranges(axes.size());
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    ranges[axis] = {.count = array.shape[axis], .dropped = axes[axis] == LabelMatch::kNoAxis};
  }
  ArrayModel kept = with_ranges(array, ranges);
  std::erase(axes, LabelMatch::kNoAxis);
  if (std::ranges::is_sorted(axes)) return kept;
  std::vector<int> order(axes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](int axis) { return axes[axis]; });
  std::ranges::sort(axes);
  return reordered(kept, order);
}

void warn_of_ignored_options(const CopyOptions& options, const LabelledImage& image,
                             DatasetModel& dataset) {
  const Pyramid pyramid = options.pyramid.value_or(Pyramid());
  const auto count = static_cast<int>(image.levels.size());
  if (pyramid.levels.value_or(count) != count) {
    dataset.warnings.add("", fmt::format("a label image has as many levels as its image, so it "
                                         "gets {} and not {}",
                                         count, pyramid.levels.value_or(count)));
  }
  if (!pyramid.voxel_size.empty() || !options.channels.empty()) {
    dataset.warnings.add("",
                         "a label image takes its voxel size and channels from its image, and "
                         "not from the options");
  }
}

void build_label_image(const ArrayModel& source, const std::vector<ArrayModel>& given_levels,
                       const LabelledImage& image, const CopyOptions& options,
                       DatasetModel& dataset, Call& call) {
  const CopyOptions one_level = {.pyramid = Pyramid{.levels = 1, .labels = true},
                                 .dims = options.dims};
  Meaning meaning = read_source_meaning(source, one_level, dataset, call).meaning;
  LabelMatch match;
  ArrayModel array = source;
  try {
    array = with_integer_type(source);
    match = match_label_axes(meaning.axes, array.shape, image);
  } catch (const Error& error) {
    rethrow_with_name(dataset.source, error);
  }
  array = arranged_like_image(array, match.axes);
  const LevelTransform transform =
      picked_transform(image.levels[match.level].transform, match.axes);
  meaning.axes = picked(image.axes, match.axes);
  for (std::size_t axis = 0; axis < meaning.axes.size(); ++axis) {
    meaning.axes[axis].step = transform.scale[axis];
    meaning.axes[axis].origin = transform.translation[axis];
  }
  meaning.name = base_name(image.label);
  meaning.channels.clear();
  meaning = add_image(array, std::move(meaning), "", one_level, dataset, call);
  warn_of_ignored_options(options, image, dataset);
  if (match.is_guess) {
    dataset.warnings.add("", fmt::format("its axes are taken as ({}). If one holds channels, name "
                                         "them with --dims.",
                                         format_axes(meaning.axes)));
  }

  GroupModel& group = dataset.groups.at("");
  Json attributes = parse_json(group.attributes);
  Json& ome = ome_attributes(attributes);
  Json& entry = ome["multiscales"][0];
  const Json image_entry = parse_json(image.multiscale);
  entry["axes"] = picked(image_entry["axes"], match.axes);
  if (const auto common = parse_level_transform(image_entry, image.axes.size());
      common && image_entry.contains(kTransformations)) {
    entry[kTransformations] = transform_to_json(picked_transform(*common, match.axes));
  }
  if (const Json* systems = find_member(image_entry, kSetAsideKey)) {
    entry[kSetAsideKey] = {{"intrinsic", string_member(*systems, "intrinsic")}};
  }
  LabelLevelBuilder(image, match.axes, match.level, meaning, dataset).build(given_levels, entry);
  std::string to_image = "../../";
  for (auto depth = std::ranges::count(image.label, '/'); depth > 0; --depth) to_image += "../";
  ome["image-label"]["source"] = {{"image", to_image}};
  group = {attributes_text(attributes), GroupModel::Role::label};
}

}  // namespace

void add_label_image(const ArrayModel& array, const LabelledImage& image,
                     const CopyOptions& options, DatasetModel& dataset, Call& call) {
  build_label_image(array, {}, image, options, dataset, call);
}

void convert_to_label_image(const LabelledImage& image, const CopyOptions& options,
                            DatasetModel& dataset, Call& call) {
  const GroupModel original = dataset.groups.at("");
  if (original.role == GroupModel::Role::other) {
    fail(
        ErrorKind::invalid_argument,
        "{}: is a group and not an image, so it cannot be a label image. Name an image or an array "
        "in it.",
        dataset.source);
  }
  Json attributes = parse_json(original.attributes);
  Json& ome = ome_attributes(attributes);
  std::vector<ArrayModel> levels;
  for (const std::string& path : level_paths(ome["multiscales"][0], "")) {
    const auto level = dataset.arrays.find(path);
    if (level == dataset.arrays.end()) break;
    levels.push_back(level->second);
  }
  if (levels.empty()) {
    fail(ErrorKind::not_found, "{}: its full resolution is absent", dataset.source);
  }
  for (const Json& entry : ome["multiscales"]) {
    for (const std::string& path : level_paths(entry, "")) remove_level(path, dataset);
  }
  for (std::size_t level = 0; level < image.levels.size(); ++level) {
    const std::string path = std::to_string(level);
    if (!dataset.arrays.contains(path) && !dataset.groups.contains(path)) continue;
    fail(ErrorKind::invalid_argument,
         "{}: is no level, and a level needs its name. Copy the full resolution alone.",
         dataset.name(path));
  }
  const std::vector<ArrayModel> coarser(options.pyramid ? levels.end() : levels.begin() + 1,
                                        levels.end());
  build_label_image(levels.front(), coarser, image, options, dataset, call);

  const Json built = parse_json(dataset.groups.at("").attributes);
  const Json& label = ome_attributes(built)["image-label"];
  ome.erase("omero");
  ome["multiscales"] = ome_attributes(built)["multiscales"];
  if (!ome["image-label"].is_object()) ome["image-label"] = label;
  ome["image-label"]["source"] = label["source"];
  dataset.groups.at("").attributes = attributes_text(attributes);
}

}  // namespace headrace
