#include "tools/preview/frame.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "engine/selected_region.h"
#include "engine/source/object_listing.h"
#include "format/group_metadata.h"
#include "headrace/text.h"
#include "node/open.h"
#include "tools/preview/roles.h"

namespace headrace::previewing {
namespace {

// What one plane may cost in bytes decoded, and what any chunk counts for.
constexpr double kLocalReading = 4.0 * kGiB;
constexpr double kRemoteReading = 1.0 * kGiB;
constexpr double kLeastLocalChunk = 64 * kKiB;
constexpr double kLeastRemoteChunk = 128 * kKiB;
// The short side of a long, thin plane keeps this share of the size.
constexpr std::int64_t kThinnestShare = 4;

bool is_narrowed(const Selection& selection, int axis) {
  if (axis >= std::ssize(selection)) return false;
  const auto* slice = std::get_if<Slice>(&selection[axis]);
  return slice == nullptr || slice->start || slice->stop;
}

// Keeps `count` of the region's values on one axis, around the one at `position` of the array.
void keep_around(Region& region, int axis, std::int64_t count, std::int64_t position) {
  const std::int64_t middle = region.window.first_from(axis, position);
  const std::int64_t first =
      std::clamp<std::int64_t>(middle - count / 2, 0, region.count[axis] - count);
  region.window.start[axis] = region.window.position(axis, first);
  region.count[axis] = count;
  if (count == 1) region.window.step[axis] = 1;
}

std::int64_t longest_side(const Frame& frame) {
  return std::max(frame.extent(frame.roles.rows), frame.extent(frame.roles.columns));
}

// The same part of a coarser level.
Region scaled(const Region& full, const Array& level) {
  Region region = level.state().region();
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

// Goes down to the first level that fits, unless that is less than half the size.
void choose_level(Frame& frame, const Subject& subject, int size, Call& call) {
  const Frame full = frame;
  for (const std::string& name : subject.coarser) {
    if (longest_side(frame) <= size || !subject.image) return;
    std::optional<Array> level;
    try {
      const ArrayOrGroup member = open_member(*subject.image, name, call);
      if (const auto* array = std::get_if<Array>(&member)) level = *array;
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::interrupted) throw;
      call.warn(fmt::format("a finer level is drawn, since {}", error.what()));
    }
    if (!level || level->type() != full.level.type()) return;
    const Dims shape(level->shape());
    const Dims& above = frame.region.grid.shape;
    const int channels = frame.roles.channels;
    if (shape.rank() != above.rank() || shape.product() == 0 ||
        !std::ranges::equal(shape, above, std::less_equal()) ||
        (channels >= 0 && shape[channels] != above[channels])) {
      return;
    }
    Frame coarser = full;
    coarser.level = *level;
    coarser.path = join_path(subject.image_path, name);
    coarser.region = scaled(full.region, *level);
    if (2 * longest_side(coarser) < size) return;
    frame = coarser;
  }
}

// Takes every few values of the plane.
Region thinned(const Frame& frame, int size) {
  Region region = frame.region;
  const std::int64_t even = ceil_div<std::int64_t>(longest_side(frame), size);
  for (const int axis : {frame.roles.rows, frame.roles.columns}) {
    if (axis < 0) continue;
    const std::int64_t count = region.count[axis];
    const std::int64_t step =
        std::min(even, ceil_div(count, ceil_div<std::int64_t>(size, kThinnestShare)));
    region.count[axis] = ceil_div(count, step);
    region.window.step[axis] = region.count[axis] > 1 ? region.window.step[axis] * step : 1;
  }
  return region;
}

// A projection is asked for, so only one of its planes counts.
bool is_too_much_reading(Region region, const Roles& roles) {
  if (roles.depth >= 0) region.count[roles.depth] = 1;
  const Metadata& metadata = *region.metadata;
  const bool remote = region.store->remote();
  auto each = static_cast<double>(metadata.codecs.size());
  if (metadata.codecs.traits().can_cut) {
    // Only the stretch from the first value to the last is needed.
    double stretch = 1;
    for (int axis = 0; axis < region.count.rank(); ++axis) {
      if (region.count[axis] == 1) continue;
      stretch += static_cast<double>((region.grid.chunks[axis] - 1) * region.grid.strides[axis]);
    }
    each = std::min(each, stretch * static_cast<double>(metadata.type.size));
  }
  each = std::max(each, remote ? kLeastRemoteChunk : kLeastLocalChunk);
  const auto chunks =
      static_cast<double>(region.window.count_cells(region.all(), region.grid.chunks));
  return chunks * each > (remote ? kRemoteReading : kLocalReading);
}

}  // namespace

std::string Frame::describe() const {
  std::vector<std::string> items;
  for (int axis = 0; axis < std::ssize(level.shape()); ++axis) {
    const std::int64_t start = region.window.start[axis];
    const std::int64_t step = region.window.step[axis];
    const std::int64_t last = region.window.position(axis, region.count[axis] - 1);
    const bool to_end = region.grid.shape[axis] - last <= step;
    items.push_back(start == last ? std::to_string(start)
                                  : fmt::format("{}:{}{}", start > 0 ? std::to_string(start) : "",
                                                to_end ? "" : std::to_string(last + 1),
                                                step > 1 ? fmt::format(":{}", step) : ""));
  }
  return fmt::format("{}{}[{}]", path, path.empty() ? "" : " ", fmt::join(items, ", "));
}

Frame frame_of(const Subject& subject, const PreviewOptions& options,
               const std::optional<Dims>& focus, Call& call) {
  const SelectedRegion selected(subject.array.state().region(), options.select);
  const Region& all = selected.region;
  if (all.all().empty()) {
    fail(ErrorKind::invalid_argument, "{}: there is nothing to draw in the shape {}",
         all.store->name(), format_shape(selected.shape()));
  }
  Frame frame = {subject.array, subject.path, all,
                 assign_roles(subject, all.count, options.projection)};
  const Roles roles = frame.roles;
  const auto centre = [&](int axis) {
    return focus ? (*focus)[axis] : all.window.position(axis, all.count[axis] / 2);
  };
  for (int axis = 0; axis < all.count.rank(); ++axis) {
    if (all.count[axis] == 1 || axis == roles.rows || axis == roles.columns ||
        axis == roles.channels || axis == roles.depth) {
      continue;
    }
    keep_around(frame.region, axis, 1,
                subject.axes[axis].type == "time" && !focus ? 0 : centre(axis));
    frame.free = true;
  }
  choose_level(frame, subject, options.size, call);

  while (is_too_much_reading(thinned(frame, options.size), roles)) {
    Region& region = frame.region;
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
    keep_around(region, longest, region.count[longest] / 2, centre(longest) / factor);
    frame.free = frame.cropped = true;
  }
  frame.region = thinned(frame, options.size);
  return frame;
}

std::optional<Dims> stored_place(const Subject& subject, const PreviewOptions& options,
                                 std::uint64_t memory_limit, Call& call) {
  const Region region = SelectedRegion(subject.array.state().region(), options.select).region;
  const ObjectListing found = list_objects(region, false, memory_limit, call);
  // Where nearly all is stored, the first object is no likelier to show anything.
  const auto all = static_cast<std::uint64_t>(region.objects(region.all()).volume());
  if (!found.first_object || found.objects == all) return std::nullopt;
  const Box box = region.in_object(*found.first_object);
  if (box.empty()) return std::nullopt;
  return each_axis(box.rank(), [&](int axis) {
    return region.window.position(axis, box.lo[axis] + box.extent(axis) / 2);
  });
}

}  // namespace headrace::previewing
