#include "dataset/ome/ome_multiscales.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/bytes.h"
#include "base/strings.h"
#include "base/utf8.h"
#include "headrace/detail/xarray_conventions.h"

namespace headrace {
namespace {

// Infers the downsampling factor from the extents of two levels, since versions before 0.4 state no
// scales. Writers round either up or down, and nearly always halve.
double infer_downsampling_factor(std::int64_t finer, std::int64_t coarser) {
  if (finer == coarser || finer == 0 || coarser == 0) return 1;
  const double ratio = static_cast<double>(finer) / static_cast<double>(coarser);
  const auto nearest = std::max<std::int64_t>(std::llround(ratio), 1);
  for (const std::int64_t factor : {std::int64_t{2}, nearest}) {
    if (finer / factor == coarser || ceil_div(finer, factor) == coarser) {
      return static_cast<double>(factor);
    }
  }
  return ratio;
}

// Appends the steps of `list` to `transform`. Returns false if one is no scale or translation.
bool apply_transformations(const Json& list, LevelTransform& transform) {
  if (!list.is_array()) return false;
  for (const Json& step : list) {
    const std::string type = string_member(step, "type");
    if (type == "identity") continue;
    if (type == "sequence") {
      const Json* const steps = find_member(step, "transformations");
      if (steps == nullptr || !apply_transformations(*steps, transform)) return false;
      continue;
    }
    const Json* const numbers = list_member(step, type);
    if ((type != "scale" && type != "translation") || numbers == nullptr ||
        numbers->size() != transform.scale.size() ||
        !std::ranges::all_of(*numbers, &Json::is_number)) {
      return false;
    }
    for (std::size_t axis = 0; axis < numbers->size(); ++axis) {
      const auto number = (*numbers)[axis].get<double>();
      if (type == "translation") {
        transform.translation[axis] += number;
      } else {
        transform.scale[axis] *= number;
        transform.translation[axis] *= number;
      }
    }
  }
  return true;
}

// Implements complete_multiscale(). What versions before 0.4 did not require is added silently, and
// other repairs get a warning.
class MultiscaleCompleter {
 public:
  MultiscaleCompleter(Json& multiscale, const std::string& image, DatasetModel& dataset)
      : multiscale_(multiscale), image_(image), dataset_(dataset) {
    const std::string version = string_member(multiscale, "version");
    before_0_4_ = version == "0.1" || version == "0.2" || version == "0.3";
  }

  void run() {
    for (Json& dataset : multiscale_["datasets"]) levels_.push_back(find_level(dataset));
    const auto first = std::ranges::find_if(levels_, [](auto* level) { return level != nullptr; });
    if (first != levels_.end()) add_missing_axes((*first)->shape.size());
    complete_axes();
    const AxisList axes = parse_multiscale_axes(multiscale_);
    if (!are_image_axes(axes)) {
      warn(fmt::format("its axes ({}) are not as OME-Zarr allows them, and are left unchanged",
                       format_axes(axes)));
    }
    if (axes.empty()) return;
    name_dimensions(axes);
    add_missing_scales(axes.size());
    if (find_member(multiscale_, kTransformations) != nullptr)
      check_scale(multiscale_, axes.size());
  }

 private:
  void warn(const std::string& text) { dataset_.warnings.add(image_, text); }

  ArrayModel* find_level(Json& dataset) {
    const std::string stated = stated_level_path(dataset);
    if (!stated.empty()) dataset["path"] = stated;
    const std::string path = member_path(image_, stated);
    const auto found = dataset_.arrays.find(path);
    if (found != dataset_.arrays.end()) return &found->second;
    dataset_.warnings.add(path, "is listed as a level of an image, but there is no such array");
    return nullptr;
  }

  void add_missing_axes(std::size_t rank) {
    if (find_member(multiscale_, "axes") != nullptr || intrinsic_system(multiscale_) != nullptr ||
        rank < 2 || rank > 5) {
      return;
    }
    const std::string_view letters = kImpliedAxes.substr(5 - rank);
    for (const char letter : letters) multiscale_["axes"].push_back(std::string(1, letter));
    if (!before_0_4_ || rank != 5)
      warn(fmt::format("states no axes, so they are taken as {}", letters));
  }

  void complete_axes() {
    const Json* const stated = find_member(multiscale_, "axes");
    if (stated == nullptr || !stated->is_array()) return;
    for (Json& axis : multiscale_["axes"]) {
      // In 0.3, an axis is only a name.
      if (axis.is_string()) axis = Json{{"name", axis}};
    }
    if (are_image_axes(parse_multiscale_axes(multiscale_))) return;
    for (Json& axis : multiscale_["axes"]) {
      const std::string type = axis_type_of(string_member(axis, "name"));
      if (type.empty() || find_member(axis, "type") != nullptr) continue;
      axis["type"] = type;
      if (!before_0_4_) warn("has axes without a type, so that is taken from their names");
    }
  }

  void name_dimensions(const AxisList& axes) {
    const DimensionNames names = names_of_image_axes(axes);
    for (ArrayModel* level : levels_) {
      if (level == nullptr) continue;
      if (level->shape.size() != axes.size()) {
        warn(fmt::format("has {}, but a level with {}", counted_axes(axes.size()),
                         level->shape.size()));
        continue;
      }
      if (!level->dims.empty() && level->dims != names) {
        warn("has a level whose dimension names are not its axes, so they are replaced");
      }
      level->dims = names;
    }
  }

  // Gives each level without transformations a scale, derived from its shape and the level before
  // it.
  void add_missing_scales(std::size_t rank) {
    LevelTransform transform = {std::vector<double>(rank, 1), std::vector<double>(rank)};
    const ArrayModel* finer = nullptr;
    for (std::size_t at = 0; at < levels_.size(); ++at) {
      Json& dataset = multiscale_["datasets"][at];
      if (!dataset.is_object()) continue;
      if (const ArrayModel* level = levels_[at]; level != nullptr && level->shape.size() == rank) {
        for (std::size_t axis = 0; finer != nullptr && axis < rank; ++axis) {
          transform.scale[axis] *=
              infer_downsampling_factor(finer->shape[axis], level->shape[axis]);
        }
        finer = level;
      }
      if (const Json* stated = find_member(dataset, kTransformations);
          stated != nullptr && !stated->empty()) {
        check_scale(dataset, rank);
        transform = parse_level_transform(dataset, rank).value_or(transform);
        continue;
      }
      dataset[kTransformations] = transform_to_json(transform);
      if (!before_0_4_) warn("has levels without a scale, so that is taken from their shapes");
    }
  }

  // Warns unless the transformations are one scale, optionally followed by one translation.
  void check_scale(const Json& holder, std::size_t rank) {
    const Json& list = holder[kTransformations];
    const auto has_type = [&](std::size_t at, const char* type) {
      return string_member(list[at], "type") == type;
    };
    if (parse_level_transform(holder, rank) && !list.empty() && has_type(0, "scale") &&
        (list.size() == 1 || (list.size() == 2 && has_type(1, "translation")))) {
      return;
    }
    warn("has transformations other than a scale and then a translation of all axes, which stay");
  }

  Json& multiscale_;
  const std::string& image_;
  DatasetModel& dataset_;
  bool before_0_4_ = false;
  std::vector<ArrayModel*> levels_;  // One for each of "datasets", or null if it is absent.
};

}  // namespace

void complete_multiscale(Json& multiscale, const std::string& image, DatasetModel& dataset) {
  MultiscaleCompleter(multiscale, image, dataset).run();
}

std::string stated_level_path(const Json& dataset) {
  const Json* const path = find_member(dataset, "path");
  return path != nullptr && path->is_number_integer() ? path->dump()
                                                      : string_member(dataset, "path");
}

std::vector<std::string> level_paths(const Json& multiscale, const std::string& image) {
  std::vector<std::string> paths;
  for (const Json& dataset : member(multiscale, "datasets")) {
    const std::string path = stated_level_path(dataset);
    if (!path.empty()) paths.push_back(member_path(image, path));
  }
  return paths;
}

const Json* intrinsic_system(const Json& multiscale) {
  const Json* const systems = list_member(multiscale, "coordinateSystems");
  const Json* const datasets = list_member(multiscale, "datasets");
  if (systems == nullptr || systems->empty() || datasets == nullptr || datasets->empty()) {
    return nullptr;
  }
  const Json* const list = list_member(datasets->front(), kTransformations);
  if (const Json* output =
          list == nullptr || list->empty() ? nullptr : find_member(list->back(), "output")) {
    // In drafts of 0.6, the output is only a name.
    const std::string name =
        output->is_string() ? output->get<std::string>() : string_member(*output, "name");
    for (const Json& system : *systems) {
      if (string_member(system, "name") == name && system.is_object()) return &system;
    }
  }
  return multiscale.contains("axes") || !systems->front().is_object() ? nullptr : &systems->front();
}

AxisList parse_multiscale_axes(const Json& multiscale) {
  const Json* const system = intrinsic_system(multiscale);
  const Json* const list = list_member(system != nullptr ? *system : multiscale, "axes");
  if (list == nullptr || list->size() > kMaxRank) return {};
  AxisList axes;
  for (const Json& axis : *list) {
    const std::string name =
        axis.is_string() ? axis.get<std::string>() : string_member(axis, "name");
    if (name.empty() || find_surrogate(name) != std::string::npos) return {};
    axes.push_back(
        {.name = name, .type = string_member(axis, "type"), .unit = string_member(axis, "unit")});
  }
  return axes;
}

std::vector<ImageLevel> image_levels(std::string_view attributes) {
  const Json document = parse_json(attributes);
  const Json* const multiscales = list_member(ome_attributes(document), "multiscales");
  if (multiscales == nullptr) return {};
  std::vector<ImageLevel> levels;
  for (const Json& multiscale : *multiscales) {
    if (list_member(multiscale, "datasets") == nullptr) continue;
    DimensionNames dims = names_of_image_axes(parse_multiscale_axes(multiscale));
    if (dims.empty() && find_member(multiscale, "axes") == nullptr) {
      for (const char letter : kImpliedAxes) dims.emplace_back(std::string(1, letter));
    }
    for (const std::string& path : level_paths(multiscale, "")) {
      levels.push_back({.path = path, .dims = dims});
    }
  }
  return levels;
}

std::optional<LevelTransform> parse_level_transform(const Json& holder, std::size_t rank) {
  LevelTransform transform = {std::vector<double>(rank, 1), std::vector<double>(rank)};
  const Json* const list = find_member(holder, kTransformations);
  if (list == nullptr || intrinsic_system(holder) != nullptr) return transform;
  // Transformations that each name an output, as SpatialData's do, are alternatives and no chain.
  const auto has_output = [](const Json& step) { return find_member(step, "output") != nullptr; };
  if (std::count_if(list->begin(), list->end(), has_output) > 1) return std::nullopt;
  return apply_transformations(*list, transform) ? std::optional(transform) : std::nullopt;
}

}  // namespace headrace
