#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "meaning/ome.h"
#include "meaning/ome_image.h"
#include "meaning/pyramids.h"
#include "meaning/voxel_size.h"

namespace headrace {
namespace {

// What an image's labels take over from it.
struct ImageSteps {
  ImageAxes axes;
  // By how much a voxel size that was given changes each axis; empty where none was.
  std::vector<std::optional<double>> stretch;
  std::vector<Halving> halvings;
};

// The axis of the image with the same name, or else the same place among those of space.
std::optional<int> image_axis_for(const ImageAxes& label, int axis, const ImageAxes& image) {
  const auto named = std::ranges::find(image, label[axis].name, &ImageAxis::name);
  if (named != image.end()) return static_cast<int>(named - image.begin());
  const auto place = static_cast<int>(std::ssize(image) - std::ssize(label) + axis);
  if (place < 0 || !label[axis].spatial() || !image[place].spatial()) return std::nullopt;
  return place;
}

ImageSteps steps_of_label(ImageAxes axes, const Shape& shape, const ImageSteps& image) {
  const auto rank = static_cast<int>(axes.size());
  ImageSteps steps = {.axes = std::move(axes)};
  steps.stretch.resize(rank);
  steps.halvings.resize(image.halvings.size(), {Dims(rank, 1), Halving::Rule::mode});
  for (int axis = 0; axis < rank; ++axis) {
    const std::optional<int> same = image_axis_for(steps.axes, axis, image.axes);
    if (!same) continue;
    steps.stretch[axis] = image.stretch[*same];
    if (image.stretch[*same]) steps.axes[axis].unit = image.axes[*same].unit;
    std::int64_t extent = shape[axis];
    for (std::size_t level = 0; level < image.halvings.size(); ++level) {
      if (extent == 1 || !steps.axes[axis].spatial()) break;
      const std::int64_t factor = image.halvings[level].factors[*same];
      steps.halvings[level].factors[axis] = factor;
      extent = (extent + factor - 1) / factor;
    }
  }
  return steps;
}

// After "s0" come "s1" and so on, and after "scale0/image" comes "scale1/image".
std::string numbered_like(std::string full, std::size_t level) {
  constexpr std::string_view kDigits = "0123456789";
  const std::size_t last = full.find_last_of(kDigits);
  const bool zero = last != std::string::npos && full[last] == '0' &&
                    (last == 0 || kDigits.find(full[last - 1]) == std::string_view::npos);
  return zero ? full.replace(last, 1, std::to_string(level)) : std::to_string(level);
}

class PyramidRebuilder {
 public:
  PyramidRebuilder(const Pyramid& pyramid, DatasetModel& dataset, Call& call)
      : pyramid_(pyramid), dataset_(dataset), call_(call) {}

  void rebuild_image(const std::string& image) {
    Json attributes = parse_json(dataset_.groups.at(image).attributes);
    Json& entries =
        (dataset_.format == Format::zarr3 ? attributes["ome"] : attributes)["multiscales"];
    // An entry that starts from an earlier one's array offers other levels of it, which stay.
    std::set<std::string> seen;
    std::set<std::string> staying;
    std::vector<Json*> rebuilt;
    for (Json& entry : entries) {
      const std::vector<std::string> paths = level_paths(entry, image);
      if (paths.empty()) fail(ErrorKind::damaged, "its multiscales name no arrays");
      const bool stays = seen.contains(paths.front());
      if (!stays) rebuilt.push_back(&entry);
      staying.insert(paths.begin(), stays ? paths.end() : paths.begin() + 1);
      seen.insert(paths.begin(), paths.end());
    }
    for (const std::string& path : seen) {
      const bool own = image.empty() || path.starts_with(image + '/');
      if (own && !staying.contains(path)) remove_level(path, image);
    }
    for (Json* entry : rebuilt) rebuild_entry(*entry, image);
    dataset_.groups.at(image).attributes = attributes_text(attributes);
  }

 private:
  void remove_level(const std::string& path, const std::string& image) {
    if (dataset_.arrays.erase(path) == 0) return;
    const std::string folder = parent_path(path);
    const auto has_member = [&](const auto& nodes) {
      const auto next = nodes.lower_bound(folder + '/');
      return next != nodes.end() && next->first.starts_with(folder + '/');
    };
    const auto group = dataset_.groups.find(folder);
    if (folder != image && group != dataset_.groups.end() && group->second.attributes == "{}" &&
        !has_member(dataset_.arrays) && !has_member(dataset_.groups)) {
      dataset_.groups.erase(group);
    }
  }

  // Returns the path within the image that a new level gets.
  std::string claim_path(const std::string& image, const std::string& full, std::size_t level) {
    const auto is_array = [&](const std::string& path) {
      return dataset_.arrays.contains(path) || new_levels_.contains(path);
    };
    std::string name = numbered_like(member_path("", full), level);
    for (std::string above = parent_path(name); !above.empty(); above = parent_path(above)) {
      if (last_name(above) != ".." && !is_array(member_path(image, above))) continue;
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

  ImageSteps steps_of_image(ImageAxes axes, const Shape& shape, Halving::Rule rule) const {
    ImageAxes given = axes;
    for (ImageAxis& axis : given) axis.size.reset();
    apply_voxel_size(pyramid_.voxel_size, given);
    ImageSteps steps;
    for (std::size_t at = 0; at < axes.size(); ++at) {
      steps.stretch.emplace_back();
      if (!given[at].size) continue;
      if (axes[at].size == 0.0)
        fail(ErrorKind::damaged, "its scale is zero along {}", axes[at].name);
      steps.stretch.back() = given[at].size.value_or(1) / axes[at].size.value_or(1);
      axes[at] = given[at];
    }
    steps.halvings = choose_halvings(axes, shape, pyramid_.levels, rule, call_);
    steps.axes = std::move(axes);
    return steps;
  }

  void rebuild_entry(Json& entry, const std::string& image) {
    const auto found = dataset_.arrays.find(level_paths(entry, image).front());
    Json first = entry["datasets"][0];
    if (found == dataset_.arrays.end() || find_member(first, "path") == nullptr) {
      fail(ErrorKind::not_found, "its full resolution is absent, so no pyramid can be made of it");
    }
    ArrayModel& full = found->second;
    check_pyramid(pyramid_, full.type(), dataset_.format);
    ImageAxes axes = stated_axes(entry);
    const std::size_t rank = full.shape.size();
    const std::ptrdiff_t spatial = std::ranges::count_if(axes, &ImageAxis::spatial);
    std::optional<Placement> placement = stated_placement(first, rank);
    if (axes.size() != rank || spatial < 2 || spatial > 3 || !placement || !full.levels.empty()) {
      fail(ErrorKind::damaged,
           "its axes and scales do not describe its full resolution. Make the pyramid of the array "
           "{:.200} alone.",
           dataset_.name(found->first));
    }
    const std::optional<Placement> common = stated_placement(entry, rank);
    for (std::size_t at = 0; at < rank; ++at) {
      axes[at].size = placement->scale[at] * (common ? common->scale[at] : 1);
    }

    const bool label = dataset_.groups.at(image).role == GroupModel::Role::label;
    const auto rule = label || pyramid_.labels ? Halving::Rule::mode : Halving::Rule::mean;
    const auto parent = image_of_label(dataset_, image);
    const ImageSteps steps = parent ? steps_of_label(axes, full.shape, images_.at(*parent))
                                    : steps_of_image(axes, full.shape, rule);
    if (dataset_.groups.contains(member_path(image, "labels"))) images_.try_emplace(image, steps);

    bool stretched = false;
    for (std::size_t at = 0; at < rank; ++at) {
      const std::optional<double>& stretch = steps.stretch[at];
      if (!stretch) continue;
      stretched = true;
      // A size that was given is written as it is, without the errors of rounding.
      placement->scale[at] =
          parent ? placement->scale[at] * *stretch
                 : steps.axes[at].size.value_or(1) / (common ? common->scale[at] : 1);
      placement->translation[at] *= *stretch;
      if (!steps.axes[at].unit.empty()) entry["axes"][at]["unit"] = steps.axes[at].unit;
    }
    if (stretched) first["coordinateTransformations"] = placement_to_json(*placement);

    std::vector<std::string> names;
    for (const Halving& halving : steps.halvings) {
      names.push_back(claim_path(image, as_string(first["path"], "path"), names.size() + 1));
      full.levels.push_back({member_path(image, names.back()), halving});
    }
    entry["datasets"] = Json::array({first});
    describe_levels(entry, *placement, names, steps.halvings, rule);
  }

  const Pyramid& pyramid_;
  DatasetModel& dataset_;
  Call& call_;
  std::map<std::string, ImageSteps> images_;  // Those that have labels.
  std::set<std::string> new_levels_;
};

}  // namespace

void rebuild_pyramids(const Pyramid& pyramid, DatasetModel& dataset, Call& call) {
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
  PyramidRebuilder rebuilder(pyramid, dataset, call);
  for (const std::string& image : images) {
    call.check();
    try {
      rebuilder.rebuild_image(image);
    } catch (const Error& error) {
      fail_about(dataset.name(image), error);
    }
  }
}

}  // namespace headrace
