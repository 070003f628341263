#include "copy/spec/layout_fitter.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "base/bytes.h"
#include "base/strings.h"
#include "dataset/ome/ome_axes.h"
#include "format/new_array.h"
#include "headrace/text.h"

namespace headrace::copying {
namespace {

using ArrayRole = ArrayModel::Role;

std::int64_t value_count(const ArrayModel& array) { return Dims(array.shape).product(); }

bool is_of_image(const ArrayModel& array) {
  return array.role == ArrayRole::image || array.role == ArrayRole::level;
}

// xarray loads an index coordinate whole to open the dataset, so small chunks would make that slow.
bool is_index_coordinate(const std::string& path, const ArrayModel& array) {
  return array.dims.size() == 1 && array.dims[0] == base_name(path);
}

// Whether a viewer shows one index of this axis at a time. In an OME-Zarr image, that is any axis
// but those of space. Another array must have an axis t or c before y and x, as a TIFF's may.
bool is_time_or_channel(const ArrayModel& array, std::size_t axis) {
  const auto name_at = [&](std::size_t at) {
    return at < array.dims.size() ? lowercase(array.dims[at].value_or("")) : "";
  };
  const std::string name = name_at(axis);
  if (is_of_image(array)) {
    const std::string type = axis_type_of(name);
    return axis + 3 < array.shape.size() || type == "time" || type == "channel";
  }
  for (std::size_t at = axis + 1; at < array.dims.size(); ++at) {
    if (name_at(at) == "y" && name_at(at + 1) == "x") return name == "t" || name == "c";
  }
  return false;
}

void clamp_to_shape(Blocks& blocks, const Shape& shape) {
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 0) continue;
    std::int64_t& chunk = blocks.chunks[axis];
    chunk = std::min(chunk, shape[axis]);
    if (!blocks.shards) continue;
    std::int64_t& shard = (*blocks.shards)[axis];
    shard = std::min(shard, round_up(shape[axis], chunk));
  }
}

}  // namespace

LayoutFitter::LayoutFitter(const DatasetModel& dataset, const Layout& layout)
    : dataset_(dataset), layout_(layout) {
  for (const auto& [path, array] : dataset.arrays) {
    has_images_ |= array.role == ArrayRole::image;
    max_values_ = std::max(max_values_, value_count(array));
  }
  if (dataset.arrays.empty()) return;
  if (dataset.format != Format::zarr3 && layout.shards.rule != Blocking::Rule::keep &&
      layout.shards.rule != Blocking::Rule::none) {
    fail(ErrorKind::invalid_argument, "{} has no shards. Use Zarr v3, or leave them out.",
         dataset.format == Format::n5 ? "N5" : "Zarr v2");
  }
  chunks_ = make_request(layout.chunks, "chunks");
  shards_ = make_request(layout.shards, "shards");
}

LayoutFitter::RequestedExtents LayoutFitter::make_request(const Blocking& blocking,
                                                          std::string_view what) const {
  if (blocking.rule != Blocking::Rule::given) return {blocking};
  std::set<std::string> names;
  const ArrayModel* largest = nullptr;
  const ArrayModel* model = nullptr;
  for (const auto& [path, array] : dataset_.arrays) {
    for (const auto& name : array.dims) {
      if (name) names.insert(*name);
    }
    if (has_images_ && array.role != ArrayRole::image) continue;
    const auto is_larger_than = [&, values = value_count(array)](const ArrayModel* other) {
      return other == nullptr || values > value_count(*other);
    };
    if (is_larger_than(largest)) largest = &array;
    if (array.shape.size() == blocking.shape.size() && is_larger_than(model)) model = &array;
  }
  if (!blocking.axes.empty()) return {with_canonical_axis_names(blocking, names)};
  if (model == nullptr) {
    fail(ErrorKind::invalid_argument,
         "{}: the {} {} have {}, but its largest {} has the shape {}. Give an extent for each "
         "axis{}.",
         dataset_.source, what, format_shape(blocking.shape), counted_axes(blocking.shape.size()),
         has_images_ ? "image" : "array", format_shape(largest->shape),
         names.empty() ? "" : fmt::format(", or name the axes as in {:.40}=64", *names.rbegin()));
  }
  if (!std::ranges::all_of(blocking.shape, is_valid_extent)) {
    fail(ErrorKind::invalid_argument,
         "the {} {} must be between 1 and 2^60 on every axis, or -1 for the whole axis", what,
         format_shape(blocking.shape));
  }
  return {blocking, model};
}

// Returns the requested extent for each of the array's axes that has one. An axis is matched with
// the main array's by name, or else, if the ranks are equal, by position.
PartialExtents LayoutFitter::extents_for(const RequestedExtents& request,
                                         const ArrayModel& array) const {
  const std::size_t rank = array.shape.size();
  if (request.model == nullptr) return named_extents(request.blocking, array.dims, rank);
  const Shape& given = request.blocking.shape;
  if (rank == given.size() && (array.role == ArrayRole::image || &array == request.model)) {
    return {given.begin(), given.end()};
  }
  PartialExtents extents(rank);
  // Tables and the like have nothing in common with the image that they lie beside.
  if (has_images_ && !is_of_image(array)) return extents;
  const DimensionNames& named = request.model->dims;
  const auto find_axis = [](const DimensionNames& among, const DimensionNames& dims,
                            std::size_t axis) {
    const auto found =
        axis < dims.size() && dims[axis] ? std::ranges::find(among, dims[axis]) : among.end();
    return found == among.end() ? std::nullopt : std::optional(found - among.begin());
  };
  for (std::size_t axis = 0; axis < rank; ++axis) {
    const auto same = array.dims == named ? std::nullopt : find_axis(named, array.dims, axis);
    if (same) {
      extents[axis] = given[*same];
    } else if (rank == given.size() &&
               (array.dims == named || !find_axis(array.dims, named, axis))) {
      extents[axis] = given[axis];
    }
  }
  return extents;
}

bool LayoutFitter::is_main(const ArrayModel& array) const {
  if (has_images_) return array.role == ArrayRole::image;
  const auto as_large = [&](const ArrayModel* model) {
    return model != nullptr && model->shape == array.shape;
  };
  return value_count(array) == max_values_ || as_large(chunks_.model) || as_large(shards_.model);
}

// If the chunks are ours to choose and the array has several time points or channels, this fills in
// all of `chunks`, and makes them the layout's. A new image gives up the source's chunks if those
// hold more than one of either, as the tiles of an RGB slide do.
void LayoutFitter::choose_image_chunks(const ArrayModel& array, const std::optional<Blocks>& kept,
                                       const PartialExtents& shards, Layout& layout,
                                       PartialExtents& chunks) const {
  using Rule = Blocking::Rule;
  if (layout.chunks.rule == Rule::none) return;
  Shape volume = array.shape;
  bool kept_has_several = false;
  for (std::size_t axis = 0; axis < volume.size(); ++axis) {
    if (chunks[axis] || volume[axis] == 1 || !is_time_or_channel(array, axis)) continue;
    volume[axis] = 1;
    kept_has_several |= kept && kept->chunks[axis] > 1;
  }
  const bool from_zarr =
      dataset_.source_format == Format::zarr2 || dataset_.source_format == Format::zarr3;
  const bool is_new_image =
      array.role == ArrayRole::image && (dataset_.source_is_array || !from_zarr);
  const bool keeps =
      kept && layout.chunks.rule != Rule::automatic && !(is_new_image && kept_has_several);
  if (keeps || volume == array.shape) return;
  const Shape chosen = complete_blocks(volume, array.type().size, {}, chunks, shards, {}).chunks;
  chunks.assign(chosen.begin(), chosen.end());
  layout.chunks = chosen;
}

Layout LayoutFitter::fit(const std::string& path, const ArrayModel& array) const {
  using Rule = Blocking::Rule;
  Layout layout = layout_;
  const bool main = is_main(array);
  PartialExtents chunks = extents_for(chunks_, array);
  PartialExtents shards = extents_for(shards_, array);
  if (!main && is_index_coordinate(path, array)) chunks = shards = PartialExtents(1);
  // An array for which no axis has a requested extent keeps its own chunks or shards.
  const auto keep_if_unspecified = [](Blocking& blocking, const PartialExtents& extents) {
    const bool asked = std::ranges::any_of(extents, [](auto extent) { return extent.has_value(); });
    if (blocking.rule == Rule::given && !asked) blocking = Rule::keep;
  };
  keep_if_unspecified(layout.chunks, chunks);
  keep_if_unspecified(layout.shards, shards);
  const std::optional<Blocks> kept =
      array.stored() != nullptr ? kept_blocks(*array.stored(), array.kept_axes()) : std::nullopt;
  choose_image_chunks(array, kept, shards, layout, chunks);
  if (layout.chunks.rule != Rule::given && layout.shards.rule != Rule::given) return layout;

  for (std::size_t axis = 0; axis < shards.size(); ++axis) {
    if (chunks[axis] > 0 && shards[axis] > 0 && *shards[axis] % *chunks[axis] != 0) {
      fail(ErrorKind::invalid_argument,
           "the shards are not a multiple of the chunks: on axis {} they are {} and {}", axis,
           *shards[axis], *chunks[axis]);
    }
    // The chunks need not divide a shard that will be cut down anyway.
    if (!main && array.shape[axis] > 0 && shards[axis] >= array.shape[axis]) {
      shards[axis] = kWholeAxis;
    }
  }
  Blocks blocks = complete_blocks(array.shape, array.type().size, layout, chunks, shards, kept);
  if (!main) clamp_to_shape(blocks, array.shape);
  layout.chunks = blocks.chunks;
  if (blocks.shards && dataset_.format == Format::zarr3) layout.shards = *blocks.shards;
  return layout;
}

bool has_times_or_channels(const ArrayModel& array) {
  for (std::size_t axis = 0; axis < array.shape.size(); ++axis) {
    if (array.shape[axis] > 1 && is_time_or_channel(array, axis)) return true;
  }
  return false;
}

std::string value_attributes(const std::string& attributes) {
  constexpr auto kKeys = std::to_array<std::string_view>(
      {"_FillValue", "missing_value", "valid_min", "valid_max", "valid_range", "scale_factor",
       "add_offset", "_Unsigned", "units", "calendar", "long_name", "standard_name", "flag_values",
       "flag_masks", "flag_meanings", "palette"});
  const Json all = parse_json(attributes);
  Json kept = Json::object();
  for (const auto& [key, value] : all.items()) {
    // A list of units is N5's, and belongs to the voxel size.
    if (std::ranges::count(kKeys, key) > 0 && (key != "units" || value.is_string()))
      kept[key] = value;
  }
  return attributes_text(kept);
}

Metadata halved_metadata(const Metadata& finer, const Halving& halving) {
  const Shape shape = halving.halved(finer.grid.shape).to_shape();
  Blocks blocks = {finer.grid.chunks.to_shape(), finer.shards()};
  clamp_to_shape(blocks, shape);
  Metadata metadata = finer;
  metadata.attributes = value_attributes(finer.attributes);
  metadata.grid = Grid(shape, blocks.chunks, blocks.shards.value_or(blocks.chunks), finer.order,
                       c_order(finer.grid.rank()), finer.type.size);
  metadata.codecs = Chain(finer.codecs.codecs(), metadata.grid.chunks.product() * finer.type.size);
  return metadata;
}

}  // namespace headrace::copying
