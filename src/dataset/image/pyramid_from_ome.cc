// Rebuilds the pyramids of a dataset that is OME-Zarr already.
#include "dataset/image/pyramid_from_ome.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "dataset/image/pyramid.h"
#include "dataset/image/voxel_size.h"
#include "dataset/ome/ome_conversion.h"
#include "dataset/ome/ome_multiscales.h"
#include "format/group_metadata.h"
#include "meaning/conventions.h"

namespace headrace {
namespace {

// How an image is downsampled and rescaled. Its label images follow it, so that they stay aligned.
struct Downsampling {
  AxisList axes;
  // For each axis, the voxel size that the user gave divided by the stored one. Empty if the user
  // gave none.
  std::vector<std::optional<double>> rescale;
  std::vector<Halving> halvings;
};

// Returns the image's axis that matches an axis of its label image: the one with the same name, or
// else the one at the same position from the end, if both are spatial.
std::optional<int> image_axis_for(const AxisList& label, int axis, const AxisList& image) {
  const auto named = std::ranges::find(image, label[axis].name, &Axis::name);
  if (named != image.end()) return static_cast<int>(named - image.begin());
  const auto place = static_cast<int>(std::ssize(image) - std::ssize(label) + axis);
  if (place < 0 || !label[axis].spatial() || !image[place].spatial()) return std::nullopt;
  return place;
}

Downsampling label_downsampling(AxisList axes, const Shape& shape, const Downsampling& image) {
  const auto rank = static_cast<int>(axes.size());
  Downsampling downsampling = {.axes = std::move(axes)};
  downsampling.rescale.resize(rank);
  downsampling.halvings.resize(image.halvings.size(), {Dims(rank, 1), Halving::Rule::mode});
  for (int axis = 0; axis < rank; ++axis) {
    const std::optional<int> image_axis = image_axis_for(downsampling.axes, axis, image.axes);
    if (!image_axis) continue;
    downsampling.rescale[axis] = image.rescale[*image_axis];
    if (image.rescale[*image_axis]) downsampling.axes[axis].unit = image.axes[*image_axis].unit;
    std::int64_t extent = shape[axis];
    for (std::size_t level = 0; level < image.halvings.size(); ++level) {
      if (extent == 1 || !downsampling.axes[axis].spatial()) break;
      const std::int64_t factor = image.halvings[level].factors[*image_axis];
      downsampling.halvings[level].factors[axis] = factor;
      extent = (extent + factor - 1) / factor;
    }
  }
  return downsampling;
}

// Names a level after the full resolution: "s0" gives "s1", and "scale0/image" gives
// "scale1/image". If the last number in the name is not 0, the result is just the level's number.
std::string level_name(std::string full, std::size_t level) {
  constexpr std::string_view kDigits = "0123456789";
  const std::size_t last = full.find_last_of(kDigits);
  const bool zero = last != std::string::npos && full[last] == '0' &&
                    (last == 0 || kDigits.find(full[last - 1]) == std::string_view::npos);
  return zero ? full.replace(last, 1, std::to_string(level)) : std::to_string(level);
}

// Tells for each entry of "multiscales" whether its first array belongs to an earlier entry. Such
// an entry is an alternative set of levels, and is kept as it is.
std::vector<bool> alternative_entries(const Json& entries, const std::string& image) {
  std::set<std::string> seen;
  std::vector<bool> alternative;
  for (const Json& entry : entries) {
    const std::vector<std::string> paths = level_paths(entry, image);
    alternative.push_back(!paths.empty() && seen.contains(paths.front()));
    seen.insert(paths.begin(), paths.end());
  }
  return alternative;
}

// Replaces the coarser levels of images in the model. An image must be rebuilt before its label
// images, which reuse its downsampling. The order of paths ensures that.
class PyramidRebuilder {
 public:
  PyramidRebuilder(const Pyramid& pyramid, DatasetModel& dataset, Call& call)
      : pyramid_(pyramid), dataset_(dataset), call_(call) {}

  void rebuild_image(const std::string& image) {
    Json attributes = parse_json(dataset_.groups.at(image).attributes);
    Json& entries = ome_attributes(attributes)["multiscales"];
    const std::vector<bool> alternative = alternative_entries(entries, image);
    for (std::size_t at = 0; at < entries.size(); ++at) {
      if (!alternative[at]) rebuild_entry(entries[at], image);
    }
    dataset_.groups.at(image).attributes = attributes_text(attributes);
  }

 private:
  // Reserves an unused path for a new level, and adds the groups above it. Returns the path
  // relative to the image.
  std::string reserve_level_path(const std::string& image, const std::string& full,
                                 std::size_t level) {
    const auto is_array = [&](const std::string& path) {
      return dataset_.arrays.contains(path) || new_levels_.contains(path);
    };
    std::string name = level_name(member_path("", full), level);
    for (std::string above = parent_path(name); !above.empty(); above = parent_path(above)) {
      if (base_name(above) != ".." && !is_array(member_path(image, above))) continue;
      name = std::to_string(level);
      break;
    }
    while (is_array(member_path(image, name)) ||
           dataset_.groups.contains(member_path(image, name))) {
      name += '_';
    }
    for (std::string above = parent_path(name); !above.empty(); above = parent_path(above)) {
      dataset_.groups.try_emplace(member_path(image, above));
    }
    new_levels_.insert(member_path(image, name));
    return name;
  }

  Downsampling image_downsampling(AxisList axes, const Shape& shape, Halving::Rule rule) const {
    AxisList given = axes;
    for (Axis& axis : given) axis.step.reset();
    apply_voxel_size(pyramid_.voxel_size, given);
    Downsampling downsampling;
    for (std::size_t at = 0; at < axes.size(); ++at) {
      downsampling.rescale.emplace_back();
      if (!given[at].step) continue;
      if (axes[at].step == 0.0)
        fail(ErrorKind::damaged, "its scale is zero along {}", axes[at].name);
      downsampling.rescale.back() = given[at].step.value_or(1) / axes[at].step.value_or(1);
      axes[at] = given[at];
    }
    downsampling.halvings = choose_halvings(axes, shape, pyramid_.levels, rule, call_);
    downsampling.axes = std::move(axes);
    return downsampling;
  }

  void rebuild_entry(Json& entry, const std::string& image) {
    const std::vector<std::string> paths = level_paths(entry, image);
    if (paths.empty()) fail(ErrorKind::damaged, "its multiscales name no arrays");
    const auto found = dataset_.arrays.find(paths.front());
    Json first = entry["datasets"][0];
    if (found == dataset_.arrays.end() || find_member(first, "path") == nullptr) {
      fail(ErrorKind::not_found, "its full resolution is absent, so no pyramid can be made of it");
    }
    ArrayModel& full = found->second;
    check_pyramid(pyramid_, full.type(), dataset_.format);
    AxisList axes = parse_multiscale_axes(entry);
    const std::size_t rank = full.shape.size();
    const std::ptrdiff_t spatial = std::ranges::count_if(axes, &Axis::spatial);
    std::optional<LevelTransform> transform = parse_level_transform(first, rank);
    if (axes.size() != rank || spatial < 2 || spatial > 3 || !transform || !full.levels.empty()) {
      fail(ErrorKind::damaged,
           "its axes and scales do not describe its full resolution. Make the pyramid of the array "
           "{:.200} alone.",
           dataset_.name(found->first));
    }
    const std::optional<LevelTransform> common = parse_level_transform(entry, rank);
    for (std::size_t at = 0; at < rank; ++at) {
      axes[at].step = transform->scale[at] * (common ? common->scale[at] : 1);
    }

    Meaning meaning = read_meaning(*full.stored());
    meaning.categories |=
        pyramid_.labels || dataset_.groups.at(image).role == GroupModel::Role::label;
    const Halving::Rule rule = halving_rule(meaning);
    const auto parent = image_of_label(dataset_, image);
    Downsampling downsampling = parent ? label_downsampling(axes, full.shape, images_.at(*parent))
                                       : image_downsampling(axes, full.shape, rule);
    skip_missing(meaning, downsampling.halvings);
    if (dataset_.groups.contains(member_path(image, "labels")))
      images_.try_emplace(image, downsampling);

    bool rescaled = false;
    for (std::size_t at = 0; at < rank; ++at) {
      const std::optional<double>& rescale = downsampling.rescale[at];
      if (!rescale) continue;
      rescaled = true;
      if (parent) {
        transform->scale[at] = transform->scale[at] * *rescale;
      } else {
        // Uses the given size directly, because multiplying by the ratio would add rounding errors.
        transform->scale[at] =
            downsampling.axes[at].step.value_or(1) / (common ? common->scale[at] : 1);
      }
      transform->translation[at] *= *rescale;
      if (!downsampling.axes[at].unit.empty())
        entry["axes"][at]["unit"] = downsampling.axes[at].unit;
    }
    if (rescaled) first["coordinateTransformations"] = transform_to_json(*transform);

    std::vector<std::string> names;
    for (const Halving& halving : downsampling.halvings) {
      names.push_back(
          reserve_level_path(image, as_string(first["path"], "path"), names.size() + 1));
      full.levels.push_back({member_path(image, names.back()), halving});
    }
    entry["datasets"] = Json::array({first});
    append_levels(entry, *transform, names, downsampling.halvings, rule);
  }

  const Pyramid& pyramid_;
  DatasetModel& dataset_;
  Call& call_;
  std::map<std::string, Downsampling> images_;  // The images that have labels, by path.
  std::set<std::string> new_levels_;
};

}  // namespace

std::set<std::string> replaced_levels(const DatasetModel& dataset) {
  std::set<std::string> replaced;
  std::set<std::string> kept;
  for (const auto& [image, group] : dataset.groups) {
    if (group.role == GroupModel::Role::other) continue;
    const Json attributes = parse_json(group.attributes);
    const Json& entries = member(ome_attributes(attributes), "multiscales");
    const std::vector<bool> alternative = alternative_entries(entries, image);
    for (std::size_t at = 0; at < entries.size(); ++at) {
      bool is_kept = true;
      for (const std::string& path : level_paths(entries[at], image)) {
        const bool is_inside =
            is_member_path(path) && (image.empty() || path.starts_with(image + '/'));
        if (is_kept || is_inside) (is_kept ? kept : replaced).insert(path);
        is_kept = alternative[at];
      }
    }
  }
  for (const std::string& path : kept) replaced.erase(path);
  return replaced;
}

void remove_level(const std::string& path, DatasetModel& dataset) {
  dataset.arrays.erase(path);
  const std::string folder = parent_path(path);
  const auto has_member = [&](const auto& nodes) {
    const auto next = nodes.lower_bound(folder + '/');
    return next != nodes.end() && next->first.starts_with(folder + '/');
  };
  const auto group = dataset.groups.find(folder);
  if (!folder.empty() && group != dataset.groups.end() && group->second.attributes == "{}" &&
      !has_member(dataset.arrays) && !has_member(dataset.groups)) {
    dataset.groups.erase(group);
  }
}

void rebuild_ome_pyramids(const Pyramid& pyramid, DatasetModel& dataset, Call& call) {
  check_pyramid(pyramid, DataType(), dataset.format);
  std::vector<std::string> images;
  for (const auto& [path, group] : dataset.groups) {
    if (group.role != GroupModel::Role::other) images.push_back(path);
  }
  if (images.empty()) {
    fail(ErrorKind::invalid_argument,
         "{}: is a group without an OME-Zarr image. For a pyramid, name one of its arrays.",
         dataset.source);
  }
  for (const std::string& path : replaced_levels(dataset)) remove_level(path, dataset);
  PyramidRebuilder rebuilder(pyramid, dataset, call);
  for (const std::string& image : images) {
    call.check();
    try {
      rebuilder.rebuild_image(image);
    } catch (const Error& error) {
      rethrow_with_name(dataset.name(image), error);
    }
  }
}

}  // namespace headrace
