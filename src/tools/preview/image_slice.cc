#include "tools/preview/image_slice.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <tuple>

#include "engine/selected_region.h"
#include "engine/source/object_listing.h"
#include "format/group_metadata.h"
#include "headrace/text.h"
#include "node/open.h"

namespace headrace::previewing {
namespace {

// A plane that would decode more bytes than this is cropped. The limits trade the time that a
// preview takes against how much of a huge plane it shows.
constexpr double kMaxLocalBytes = 4.0 * kGiB;
constexpr double kMaxRemoteBytes = 1.0 * kGiB;
// Each chunk counts as at least this many bytes, which stands for the fixed cost of a read.
constexpr double kMinLocalChunkCost = 64 * kKiB;
constexpr double kMinRemoteChunkCost = 128 * kKiB;
// The short side of a long, thin plane is subsampled less than the long side, to about the
// picture's size divided by this, so that it does not shrink to a line.
constexpr std::int64_t kShortSideDivisor = 4;

// An axis up to this long is more likely to hold RGBA components than to be a side of the picture.
constexpr std::int64_t kMaxComponents = 4;
// More channels than this blend into white, unless the metadata says which to show.
constexpr std::int64_t kMaxUnstyledChannels = 6;

// Whether an axis that has no name looks like red, green, blue and perhaps alpha.
bool holds_components(const Array& array, int axis) {
  const Shape shape = array.shape();
  const auto from_end = std::ssize(shape) - axis;
  if (from_end == 1) return shape[axis] >= 3 && shape[axis] <= kMaxComponents;
  // tifffile stores such an array as planar RGB, and names no axes.
  return from_end == 3 && shape[axis] == 3 && array.format() == "tiff" &&
         array.type().name() == "uint8";
}

// Assigns the roles from the names and types of the axes, and from `count`, the number of values
// selected along each.
AxisRoles assign_axis_roles(const SourceImage& image, const Dims& count, Projection projection) {
  const AxisList& axes = image.axes;
  std::vector<int> unassigned;
  for (int axis = 0; axis < std::ssize(axes); ++axis) {
    if (count[axis] > 1) unassigned.push_back(axis);
  }
  const auto take_best = [&](const auto& score) {
    if (unassigned.empty()) return -1;
    const int best = *std::ranges::max_element(unassigned, {}, score);
    std::erase(unassigned, best);
    return best;
  };

  // An image with a single row is still an image, so an axis named x or y is a candidate even if
  // the array's extent along it is one.
  const Shape shape = image.array.shape();
  const auto is_x_or_y = [&](int a) { return axes[a].name == "x" || axes[a].name == "y"; };
  for (int a = 0; a < std::ssize(axes); ++a) {
    if (is_x_or_y(a) && shape[a] == 1) unassigned.push_back(a);
  }
  // The criteria are in order of priority. In a tie, the later axis wins.
  const auto score_as_side = [&](int a) {
    return std::tuple(is_x_or_y(a), axes[a].spatial(), count[a] > kMaxComponents,
                      axes[a].type != "channel", a);
  };
  const int first = take_best(score_as_side);
  const int second = take_best(score_as_side);
  AxisRoles roles = {.rows = std::min(first, second), .columns = std::max(first, second)};
  if (roles.rows >= 0 && axes[roles.rows].name == "x" && axes[roles.columns].name == "y") {
    std::swap(roles.rows, roles.columns);
  }

  for (const int axis : unassigned) {
    const bool components = axes[axis].type.empty() && holds_components(image.array, axis);
    const bool few = count[axis] <= kMaxUnstyledChannels || !image.channels.empty();
    if (!image.labels && few && (components || axes[axis].type == "channel")) roles.channels = axis;
  }
  std::erase(unassigned, roles.channels);
  if (projection != Projection::none) {
    roles.depth = take_best(
        [&](int a) { return std::tuple(axes[a].spatial(), axes[a].type != "channel", a); });
  }
  return roles;
}

// Whether the user has given an index or a bound for this axis.
bool is_narrowed(const Selection& selection, int axis) {
  if (axis >= std::ssize(selection)) return false;
  const auto* slice = std::get_if<Slice>(&selection[axis]);
  return slice == nullptr || slice->start || slice->stop;
}

// Crops the region to `count` values along one axis, centred on the array's index `position`.
void crop_around(ArrayRegion& region, int axis, std::int64_t count, std::int64_t position) {
  const std::int64_t middle = region.window.first_from(axis, position);
  const std::int64_t first =
      std::clamp<std::int64_t>(middle - count / 2, 0, region.count[axis] - count);
  region.window.start[axis] = region.window.position(axis, first);
  region.count[axis] = count;
  if (count == 1) region.window.step[axis] = 1;
}

std::int64_t longest_side(const ImageSlice& slice) {
  return std::max(slice.extent(slice.roles.rows), slice.extent(slice.roles.columns));
}

// Maps a region of the full resolution to the same part of a coarser level.
ArrayRegion region_in_level(const ArrayRegion& full, const Array& level) {
  ArrayRegion region = level.state().region();
  for (int axis = 0; axis < full.count.rank(); ++axis) {
    const std::int64_t extent = region.grid.shape[axis];
    const double ratio = static_cast<double>(full.grid.shape[axis]) / static_cast<double>(extent);
    // Halving an odd extent rounds it, so a ratio that is nearly whole is meant to be whole.
    const double whole = std::max(std::round(ratio), 1.0);
    const bool rounded = std::abs(static_cast<double>(full.grid.shape[axis]) / whole -
                                  static_cast<double>(extent)) < 1;
    const auto shrink = [&](std::int64_t value) {
      return std::min(
          static_cast<std::int64_t>(static_cast<double>(value) / (rounded ? whole : ratio)),
          extent - 1);
    };
    const std::int64_t start = shrink(full.window.start[axis]);
    const std::int64_t last = shrink(full.window.position(axis, full.count[axis] - 1));
    region.window.start[axis] = start;
    region.window.step[axis] = std::max<std::int64_t>(shrink(full.window.step[axis]), 1);
    region.count[axis] = (last - start) / region.window.step[axis] + 1;
  }
  return region;
}

// Moves to the first level whose plane fits in `size` pixels. Stops earlier at a level that is less
// than half that size, cannot be opened, or does not match the finer ones.
void choose_level(ImageSlice& slice, const SourceImage& image, int size, Call& call) {
  const ImageSlice full = slice;
  for (const std::string& name : image.coarser_levels) {
    if (longest_side(slice) <= size || !image.group) return;
    std::optional<Array> level;
    try {
      const ArrayOrGroup member = open_member(*image.group, name, call);
      if (const auto* array = std::get_if<Array>(&member)) level = *array;
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::interrupted) throw;
      call.warn(fmt::format("a finer level is drawn, since {}", error.what()));
    }
    if (!level || level->type() != full.level.type()) return;
    const Dims shape(level->shape());
    const Dims& finer_shape = slice.region.grid.shape;
    const int channels = slice.roles.channels;
    if (shape.rank() != finer_shape.rank() || shape.product() == 0 ||
        !std::ranges::equal(shape, finer_shape, std::less_equal()) ||
        (channels >= 0 && shape[channels] != finer_shape[channels])) {
      return;
    }
    ImageSlice coarser = full;
    coarser.level = *level;
    coarser.path = join_path(image.group_path, name);
    coarser.region = region_in_level(full.region, *level);
    if (2 * longest_side(coarser) < size) return;
    slice = coarser;
  }
}

// Returns the slice's region with a stride that makes the plane fit in `size` pixels.
ArrayRegion subsampled(const ImageSlice& slice, int size) {
  ArrayRegion region = slice.region;
  const std::int64_t uniform_step = ceil_div<std::int64_t>(longest_side(slice), size);
  for (const int axis : {slice.roles.rows, slice.roles.columns}) {
    if (axis < 0) continue;
    const std::int64_t count = region.count[axis];
    const std::int64_t step =
        std::min(uniform_step, ceil_div(count, ceil_div<std::int64_t>(size, kShortSideDivisor)));
    region.count[axis] = ceil_div(count, step);
    region.window.step[axis] = region.count[axis] > 1 ? region.window.step[axis] * step : 1;
  }
  return region;
}

// Estimates whether reading the region decodes too many bytes. A projection counts as one plane,
// since the user asked for its depth.
bool exceeds_read_limit(ArrayRegion region, const AxisRoles& roles) {
  if (roles.depth >= 0) region.count[roles.depth] = 1;
  const Metadata& metadata = *region.metadata;
  const bool remote = region.store->remote();
  auto bytes_per_chunk = static_cast<double>(metadata.codecs.size());
  if (metadata.codecs.traits().can_decode_part) {
    // The codec can decode part of a chunk, so only the span from the first value to the last
    // counts.
    double span_values = 1;
    for (int axis = 0; axis < region.count.rank(); ++axis) {
      if (region.count[axis] == 1) continue;
      span_values +=
          static_cast<double>((region.grid.chunks[axis] - 1) * region.grid.strides[axis]);
    }
    bytes_per_chunk =
        std::min(bytes_per_chunk, span_values * static_cast<double>(metadata.type.size));
  }
  bytes_per_chunk = std::max(bytes_per_chunk, remote ? kMinRemoteChunkCost : kMinLocalChunkCost);
  const auto chunks =
      static_cast<double>(region.window.count_cells(region.all(), region.grid.chunks));
  return chunks * bytes_per_chunk > (remote ? kMaxRemoteBytes : kMaxLocalBytes);
}

}  // namespace

std::string ImageSlice::describe() const {
  std::vector<std::string> items;
  for (int axis = 0; axis < std::ssize(level.shape()); ++axis) {
    const std::int64_t start = region.window.start[axis];
    const std::int64_t step = region.window.step[axis];
    const std::int64_t last = region.window.position(axis, region.count[axis] - 1);
    if (start == last) {
      items.push_back(std::to_string(start));
      continue;
    }
    const bool to_end = region.grid.shape[axis] - last <= step;
    const std::string start_text = start > 0 ? std::to_string(start) : "";
    const std::string stop_text = to_end ? "" : std::to_string(last + 1);
    const std::string step_text = step > 1 ? fmt::format(":{}", step) : "";
    items.push_back(fmt::format("{}:{}{}", start_text, stop_text, step_text));
  }
  return fmt::format("{}{}[{}]", path, path.empty() ? "" : " ", fmt::join(items, ", "));
}

ImageSlice choose_slice(const SourceImage& image, const PreviewOptions& options,
                        const std::optional<Dims>& focus, Call& call) {
  const SelectedRegion selected(image.array.state().region(), options.select);
  const ArrayRegion& all = selected.region;
  if (all.all().empty()) {
    fail(ErrorKind::invalid_argument, "{}: there is nothing to draw in the shape {}",
         all.store->name(), format_shape(selected.shape()));
  }
  ImageSlice slice = {image.array, image.path, all,
                      assign_axis_roles(image, all.count, options.projection)};
  const AxisRoles roles = slice.roles;
  const auto centre = [&](int axis) {
    return focus ? (*focus)[axis] : all.window.position(axis, all.count[axis] / 2);
  };
  for (int axis = 0; axis < all.count.rank(); ++axis) {
    if (all.count[axis] == 1 || axis == roles.rows || axis == roles.columns ||
        axis == roles.channels || axis == roles.depth) {
      continue;
    }
    crop_around(slice.region, axis, 1,
                image.axes[axis].type == "time" && !focus ? 0 : centre(axis));
    slice.movable = true;
  }
  choose_level(slice, image, options.size, call);

  // Halves the longer side until the plane is cheap enough to read. A side that the user has
  // selected, or that is no longer than a chunk, is left alone.
  while (exceeds_read_limit(subsampled(slice, options.size), roles)) {
    ArrayRegion& region = slice.region;
    int longest = -1;
    for (const int axis : {roles.rows, roles.columns}) {
      if (axis < 0 || is_narrowed(options.select, axis) ||
          region.count[axis] <= ceil_div(region.grid.chunks[axis], region.window.step[axis])) {
        continue;
      }
      if (longest < 0 || region.count[axis] > region.count[longest]) longest = axis;
    }
    if (longest < 0) break;
    const std::int64_t factor = all.grid.shape[longest] / region.grid.shape[longest];
    crop_around(region, longest, region.count[longest] / 2, centre(longest) / factor);
    slice.movable = slice.cropped = true;
  }
  slice.region = subsampled(slice, options.size);
  return slice;
}

std::optional<Dims> find_stored_position(const SourceImage& image, const PreviewOptions& options,
                                         std::uint64_t memory_limit, Call& call) {
  const ArrayRegion region = SelectedRegion(image.array.state().region(), options.select).region;
  const ObjectListing found = list_objects(region, false, memory_limit, call);
  // If every object is stored, the first is no more likely to show anything than the middle.
  const auto all = static_cast<std::uint64_t>(region.objects(region.all()).volume());
  if (!found.first_object || found.objects == all) return std::nullopt;
  const Box box = region.in_object(*found.first_object);
  if (box.empty()) return std::nullopt;
  return each_axis(box.rank(), [&](int axis) {
    return region.window.position(axis, box.lo[axis] + box.extent(axis) / 2);
  });
}

}  // namespace headrace::previewing
