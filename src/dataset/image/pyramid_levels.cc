#include "dataset/image/pyramid_levels.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <numbers>

#include "base/fail.h"
#include "base/strings.h"
#include "dataset/image/voxel_size.h"
#include "dataset/ome/ome_display.h"
#include "headrace/text.h"

namespace headrace {
namespace {

// 63 halvings reduce any 64-bit extent to one.
constexpr int kMaxLevels = 64;
// By default, levels are added until no spatial axis is longer than this. A lower value gives a
// viewer a cheaper overview, at the price of more tiny arrays.
constexpr std::int64_t kSmallLevelExtent = 128;

// If there are three spatial axes, returns the one named z, or else the first.
std::optional<int> depth_axis(const AxisList& axes) {
  if (std::ranges::count_if(axes, &Axis::spatial) < 3) return std::nullopt;
  auto found = std::ranges::find_if(
      axes, [](const Axis& axis) { return axis.spatial() && lowercase(axis.name) == "z"; });
  if (found == axes.end()) found = std::ranges::find_if(axes, &Axis::spatial);
  return static_cast<int>(found - axes.begin());
}

// Returns the downsampling factor, 1 or 2, of each axis for the next level. The depth axis is not
// halved while voxels are much deeper than they are wide, so that they tend to become isotropic.
Dims next_factors(const AxisList& axes, const Dims& shape) {
  Dims factors = each_axis(
      shape.rank(), [&](int axis) { return axes[axis].spatial() && shape[axis] != 1 ? 2 : 1; });
  const std::optional<int> depth = depth_axis(axes);
  if (!depth) return factors;
  // Whether any other axis is halved, and whether a voxel is too deep compared with all of those.
  bool has_planes = false;
  bool too_deep = true;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (axis == *depth || factors[axis] == 1) continue;
    has_planes = true;
    // Beyond this ratio, the voxel comes nearer to a cube if its depth stays as it is.
    too_deep = too_deep && size_ratio(axes[*depth], axes[axis]) > std::numbers::sqrt2;
  }
  if (has_planes && too_deep) factors[*depth] = 1;
  return factors;
}

bool is_small_level(const AxisList& axes, const Dims& shape) {
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (axes[axis].spatial() && shape[axis] > kSmallLevelExtent) return false;
  }
  return true;
}

Json image_axes_to_json(const AxisList& axes) {
  Json list = Json::array();
  for (const Axis& axis : axes) {
    list.push_back({{"name", axis.name}, {"type", axis.type}});
    if (!axis.unit.empty()) list.back()["unit"] = axis.unit;
  }
  return list;
}

}  // namespace

void check_pyramid(const Pyramid& pyramid, const DataType& type, Format format) {
  if (format != Format::zarr3 && format != Format::zarr2) {
    fail(ErrorKind::invalid_argument,
         "a pyramid is an OME-Zarr image, which {} cannot hold. Use zarr3 or zarr2.",
         format_name(format));
  }
  if (const int levels = pyramid.levels.value_or(1); levels < 1 || levels > kMaxLevels) {
    fail(ErrorKind::invalid_argument,
         "a pyramid has 1 to {} levels, counting the full resolution, not {}", kMaxLevels, levels);
  }
  if (!can_halve(type)) {
    fail(ErrorKind::invalid_argument,
         "a pyramid needs booleans, integers or floats, not {}. Leave it out.", type.name());
  }
}

std::vector<Halving> choose_halvings(AxisList axes, const Shape& shape, std::optional<int> levels,
                                     Halving::Rule rule, const Call& call) {
  std::vector<Halving> halvings;
  Dims extents(shape);
  while (std::ssize(halvings) + 1 < levels.value_or(kMaxLevels)) {
    if (!levels && is_small_level(axes, extents)) break;
    const Halving halving = {next_factors(axes, extents), rule};
    if (halving.factors.product() == 1) {
      call.warn(fmt::format("an image of {} is down to one voxel at level {}, so it gets no more",
                            format_shape(shape), halvings.size()));
      break;
    }
    extents = halving.halved(extents);
    for (int axis = 0; axis < extents.rank(); ++axis) {
      std::optional<double>& size = axes[axis].step;
      if (size) *size *= static_cast<double>(halving.factors[axis]);
    }
    halvings.push_back(halving);
  }
  return halvings;
}

Halving::Rule halving_rule(const Meaning& meaning) {
  return meaning.categories ? Halving::Rule::mode : Halving::Rule::mean;
}

void skip_missing(const Meaning& meaning, std::vector<Halving>& halvings) {
  for (Halving& halving : halvings) {
    halving.as_unsigned = meaning.packing.is_unsigned;
    for (const Fill& marker : meaning.missing) {
      halving.missing.insert(halving.missing.end(), marker.value().begin(), marker.value().end());
    }
  }
}

Json transform_to_json(const LevelTransform& transform) {
  Json list = Json::array();
  list.push_back({{"type", "scale"}, {"scale", transform.scale}});
  if (std::ranges::any_of(transform.translation, [](double shift) { return shift != 0; })) {
    list.push_back({{"type", "translation"}, {"translation", transform.translation}});
  }
  return list;
}

void append_levels(Json& multiscale, LevelTransform finer, const std::vector<std::string>& paths,
                   const std::vector<Halving>& halvings, Halving::Rule rule) {
  for (std::size_t level = 0; level < halvings.size(); ++level) {
    for (int axis = 0; axis < halvings[level].factors.rank(); ++axis) {
      if (halvings[level].factors[axis] == 1) continue;
      // The new centre lies between those of the first two voxels.
      finer.translation[axis] += finer.scale[axis] / 2;
      finer.scale[axis] *= 2;
    }
    multiscale["datasets"].push_back(
        {{"path", paths[level]}, {"coordinateTransformations", transform_to_json(finer)}});
  }
  const char* const method = rule == Halving::Rule::mean ? "mean" : "mode";
  multiscale["type"] = method;
  Json& metadata = multiscale["metadata"];
  if (!metadata.is_object()) metadata = Json::object();
  for (const char* stale : {"args", "kwargs"}) metadata.erase(stale);
  metadata["description"] = fmt::format("Each level is the {} of the level before it.", method);
  metadata["method"] = "headrace";
  metadata["version"] = std::string(version());
}

std::string image_attributes(const Meaning& meaning, const DataType& type,
                             const std::vector<Halving>& halvings, Format format) {
  LevelTransform full;
  for (const Axis& axis : meaning.axes) {
    full.scale.push_back(axis.step.value_or(1));
    full.translation.push_back(axis.origin);
  }
  std::vector<std::string> paths;
  while (paths.size() < halvings.size()) paths.push_back(std::to_string(paths.size() + 1));

  const bool nested = format == Format::zarr3;
  // OME-Zarr 0.4 states its version in each part, and 0.5 states it once, in "ome".
  const Json part = nested ? Json::object() : Json{{"version", "0.4"}};
  Json multiscale = part;
  const char* const unnamed = meaning.categories ? "labels" : "image";
  multiscale["name"] = meaning.name.empty() ? unnamed : meaning.name;
  multiscale["axes"] = image_axes_to_json(meaning.axes);
  multiscale["datasets"].push_back(
      {{"path", "0"}, {"coordinateTransformations", transform_to_json(full)}});
  append_levels(multiscale, full, paths, halvings, halving_rule(meaning));
  Json ome = nested ? Json{{"version", "0.5"}} : Json::object();
  ome["multiscales"].push_back(std::move(multiscale));
  if (!meaning.channels.empty()) write_omero(meaning, ome["omero"] = part);
  const bool is_integer =
      type.kind == DataType::Kind::signed_integer || type.kind == DataType::Kind::unsigned_integer;
  if (meaning.categories && is_integer) write_image_label(meaning, ome["image-label"] = part);
  return dump_json(nested ? Json{{"ome", ome}} : ome);
}

}  // namespace headrace
