#include "stream/stream_target.h"

#include <bit>
#include <nlohmann/json.hpp>

#include "copy/spec/layout_fitter.h"
#include "dataset/image/image_axes.h"
#include "dataset/image/pyramid_levels.h"
#include "format/new_array.h"
#include "format/node.h"
#include "headrace/text.h"
#include "meaning/conventions.h"
#include "node/array_state.h"
#include "node/open.h"
#include "node/parent_group.h"
#include "node/resize.h"
#include "store/open_store.h"

namespace headrace::streaming {
namespace {

// Limits the layers of automatic chunks. Deeper chunks mean fewer objects, but need more memory,
// and frames wait longer until they are safe.
constexpr std::uint64_t kMaxAutomaticLayerSize = 64 * kMiB;

void require_streamable(const Store& store, const DataType& type, Format format) {
  if (type.variable()) {
    fail(ErrorKind::invalid_argument, "{}: frames must have values of a fixed size, not {}",
         store.name(), type.name());
  }
  if (format != Format::zarr3 && format != Format::zarr2 && format != Format::n5) {
    fail(ErrorKind::invalid_argument, "{}: a stream cannot write {}. Use zarr3, zarr2 or n5.",
         store.name(), format_name(format));
  }
}

// The PyramidWriter can halve only the last of the leading axes.
void require_framewise_halving(const StreamTarget& target) {
  const FrameLayout& layout = *target.starts.front().layout;
  for (const Halving& halving : target.halvings) {
    const auto* const first = halving.factors.begin();
    if (std::all_of(first, first + layout.leading_axes - 1,
                    [](auto factor) { return factor == 1; }))
      continue;
    fail(ErrorKind::invalid_argument,
         "{}: a live pyramid needs frames that have all axes of space but one",
         layout.store->name());
  }
}

// Successive frames are as often time points or channels as they are planes of a volume.
AxisList stated_axes(const StreamSpec& spec, std::size_t rank) {
  AxisList axes = named_axes(spec.dims, rank);
  for (std::size_t at = 0; at <= spec.inner_shape.size(); ++at) {
    if (axes[at].name.empty()) axes[at].name = kSequenceAxis;
  }
  return axes;
}

// Chooses chunks whose layer takes at most an eighth of `memory`, or one frame. A new array's usual
// chunks would be so deep that one layer could fill the memory. Those of an image hold one time
// point and one channel.
Shape shallow_chunks(ArraySpec spec, std::size_t leading_axes, bool is_image, Format format,
                     std::uint64_t memory) {
  std::uint64_t frame_size = spec.type.size;
  for (std::size_t axis = leading_axes; axis < spec.shape.size(); ++axis)
    frame_size *= spec.shape[axis];
  const std::uint64_t layer = std::min(kMaxAutomaticLayerSize, memory / 8);
  const auto depth =
      static_cast<std::int64_t>(std::bit_floor(std::max<std::uint64_t>(layer / frame_size, 1)));
  const std::int64_t last = spec.shape[leading_axes - 1];
  std::fill_n(spec.shape.begin(), leading_axes, 1);
  spec.shape[leading_axes - 1] = leading_axes == 1 ? depth : std::min(last, depth);
  if (is_image) {
    const AxisList axes = infer_image_axes(spec.dims, spec.shape.size());
    for (std::size_t axis = 0; axis < axes.size(); ++axis) {
      if (!axes[axis].spatial()) spec.shape[axis] = 1;
    }
  }
  return new_metadata(spec, format, Call()).grid.chunks.to_shape();
}

ArraySpec empty_array_spec(const Store& store, const StreamSpec& spec) {
  if (!spec.frame_shape || !spec.type) {
    if (spec.append) fail(ErrorKind::not_found, "{}: there is no array to append to", store.name());
    fail(ErrorKind::invalid_argument, "a new stream needs the shape and the type of its frames");
  }
  Shape shape = {1};
  shape.insert(shape.end(), spec.inner_shape.begin(), spec.inner_shape.end());
  shape.insert(shape.end(), spec.frame_shape->begin(), spec.frame_shape->end());
  if (std::ranges::any_of(shape, [](std::int64_t extent) { return extent < 1; })) {
    fail(ErrorKind::invalid_argument,
         "frames and inner axes must have extents of at least 1, not {}",
         format_shape(Shape(shape.begin() + 1, shape.end())));
  }
  check_shape(shape, spec.type->size);
  shape[0] = 0;
  return {.shape = shape,
          .type = *spec.type,
          .layout = spec.layout,
          .dims = spec.dims,
          .attributes = spec.attributes};
}

// The user's attributes, merged with the image's own.
std::string merged_attributes(const std::string& given, const std::string& image) {
  Json attributes = parse_json(given);
  attributes.merge_patch(parse_json(image));
  return dump_json(attributes);
}

// The levels of an existing OME-Zarr image.
struct StoredPyramid {
  std::vector<std::string> paths;
  std::vector<Halving> halvings;
};

// Returns no levels unless the group has valid multiscale metadata. An axis counts as halved where
// its scale grows by more than half.
StoredPyramid read_stored_pyramid(const Group& group) {
  const Json attributes = parse_json(group.attributes());
  const Json* const ome = find_member(attributes, "ome");
  StoredPyramid levels;
  try {
    const Json& multiscale = (ome != nullptr ? *ome : attributes).at("multiscales").at(0);
    const auto rule =
        multiscale.value("type", "") == "mode" ? Halving::Rule::mode : Halving::Rule::mean;
    std::vector<double> finer;
    for (const Json& dataset : multiscale.at("datasets")) {
      const auto scale =
          dataset.at("coordinateTransformations").at(0).at("scale").get<std::vector<double>>();
      if (scale.size() > kMaxRank) return {};
      if (!levels.paths.empty()) {
        const auto factor = [&](int axis) { return scale[axis] > 1.5 * finer.at(axis) ? 2 : 1; };
        levels.halvings.push_back({each_axis(static_cast<int>(scale.size()), factor), rule});
      }
      levels.paths.push_back(dataset.at("path").get<std::string>());
      finer = scale;
    }
  } catch (const std::exception&) {
    return {};
  }
  return levels;
}

// Whether `coarser` is `finer` halved, ignoring the length of the growing axis.
bool is_halved(const Metadata& finer, const Halving& halving, const Metadata& coarser) {
  const int rank = finer.grid.rank();
  if (halving.factors.rank() != rank || coarser.grid.rank() != rank || coarser.type != finer.type ||
      !can_halve(finer.type) || halving.factors.product() > 8) {
    return false;
  }
  const Dims halved = halving.halved(finer.grid.shape);
  return std::equal(halved.begin() + 1, halved.end(), coarser.grid.shape.begin() + 1);
}

void require_same_frames(const FrameLayout& layout, const StreamSpec& spec) {
  const Shape frame = layout.frame_shape();
  const Shape inner(layout.grid().shape.begin() + 1,
                    layout.grid().shape.begin() + layout.leading_axes);
  const DataType& type = layout.metadata.type;
  if (spec.frame_shape.value_or(frame) != frame || spec.type.value_or(type) != type) {
    fail(ErrorKind::invalid_argument, "{}: has frames of {} {}, not of {} {}", layout.store->name(),
         format_shape(frame), type.name(), format_shape(spec.frame_shape.value_or(frame)),
         spec.type.value_or(type).name());
  }
  if (!spec.inner_shape.empty() && spec.inner_shape != inner) {
    fail(ErrorKind::invalid_argument, "{}: has the inner axes {}, not {}", layout.store->name(),
         format_shape(inner), format_shape(spec.inner_shape));
  }
}

// All streams share one job identity, so any stream may replace one that died while starting. That
// one had no frames to lose.
WriteIntent starting_intent(bool overwrite) {
  return {.job = {.job = identity_of("stream"), .source = "a stream that was starting"},
          .resumable = false,
          .overwrite = overwrite};
}

}  // namespace

std::optional<StreamTarget> open_existing_target(const Location& location, const StreamSpec& spec,
                                                 Call& call) {
  const std::shared_ptr<Store> root = open_store(location);
  if (find_node(*root, call) == NodeKind::none) return std::nullopt;
  const auto journal = read_journal(*root, JournalName::for_new_array(), call);
  if (journal && journal->job == starting_intent(false).job.job) {
    if (journal->clearing) return std::nullopt;
    WriteIntent leftover = starting_intent(false);
    leftover.creates = false;
    leftover.part = JournalName::for_new_array();
    ClaimedDestination(*root, leftover, true, call).complete(nullptr);
  }
  const ArrayOrGroup found = open_any(location, Array::Mode::read_write, call);
  StreamTarget target;
  std::optional<int> frame_axes;
  if (spec.frame_shape) frame_axes = static_cast<int>(spec.frame_shape->size());
  const auto add = [&](const Array::State& array) {
    require_streamable(*array.store, array.metadata.type, array.metadata.format);
    finish_resize(*array.store, array.metadata, call);
    target.starts.push_back(
        LevelStartState::for_existing_array(array.store, array.metadata, frame_axes, call));
    frame_axes = static_cast<int>(target.starts.front().layout->frame_shape().size());
  };
  if (const auto* const array = std::get_if<Array>(&found)) {
    if (spec.pyramid) {
      fail(ErrorKind::invalid_argument, "{}: is an array, so it has no pyramid to go on with",
           root->name());
    }
    add(array->state());
  } else {
    StoredPyramid levels = read_stored_pyramid(std::get<Group>(found));
    if (levels.paths.empty()) {
      fail(ErrorKind::invalid_argument,
           "{}: is a group, but no OME-Zarr image. Name one of the arrays in it.", root->name());
    }
    for (std::size_t level = 0; level < levels.paths.size(); ++level) {
      const ArrayOrGroup member = open_member(std::get<Group>(found), levels.paths[level], call);
      const auto* const stored = std::get_if<Array>(&member);
      if (stored == nullptr ||
          (level > 0 && !is_halved(target.starts.back().layout->metadata,
                                   levels.halvings[level - 1], stored->state().metadata))) {
        fail(ErrorKind::unsupported, "{}: is not the level before it halved, so it cannot grow",
             root->name(levels.paths[level]));
      }
      add(stored->state());
    }
    target.halvings = std::move(levels.halvings);
    skip_missing(read_meaning(target.starts.front().layout->metadata), target.halvings);
  }
  require_same_frames(*target.starts.front().layout, spec);
  require_framewise_halving(target);
  return target;
}

StreamTarget design_new_target(const Location& location, const StreamSpec& spec,
                               std::uint64_t memory, Call& call) {
  const std::shared_ptr<Store> root = open_store(location);
  ArraySpec array = empty_array_spec(*root, spec);
  const Format format = ParentGroup(location, call).choose_format(spec.layout.format);
  require_streamable(*root, array.type, format);
  array.layout.format = format_name(format);
  std::optional<Multiscale> image;
  if (spec.pyramid) {
    image = make_multiscale(stated_axes(spec, array.shape.size()), array.shape, array.type,
                            *spec.pyramid, format, call);
    array.dims = image->dims;
  }
  const std::size_t leading_axes = 1 + spec.inner_shape.size();
  if (const auto rule = spec.layout.chunks.rule;
      rule == Blocking::Rule::keep || rule == Blocking::Rule::automatic) {
    array.layout.chunks = shallow_chunks(array, leading_axes, image.has_value(), format, memory);
  }
  Metadata metadata = new_metadata(array, format, call);
  const int frame_axes = static_cast<int>(array.shape.size() - leading_axes);
  StreamTarget target;
  if (!image) {
    target.levels.push_back(metadata);
    target.starts.push_back(LevelStartState::for_new_array(root, std::move(metadata), frame_axes));
    return target;
  }
  target.group_attributes =
      new_group_attributes(merged_attributes(metadata.attributes, image->attributes), format, call);
  metadata.attributes = copying::value_attributes(metadata.attributes);
  target.halvings = image->halvings;
  skip_missing(read_meaning(metadata), target.halvings);
  metadata.keys.separator = '/';
  for (std::size_t level = 0; level <= target.halvings.size(); ++level) {
    if (level > 0) metadata = copying::halved_metadata(metadata, target.halvings[level - 1]);
    target.levels.push_back(metadata);
    const auto store = open_store(location_below(location, std::to_string(level)));
    target.starts.push_back(LevelStartState::for_new_array(store, metadata, frame_axes));
  }
  require_framewise_halving(target);
  return target;
}

std::unique_ptr<ClaimedDestination> create_target(const Location& location, Store& root,
                                                  const StreamTarget& target, bool overwrite,
                                                  bool sync, Call& call) {
  const Format format = target.levels.front().format;
  const ParentGroup parent_group(location, call);
  auto destination =
      std::make_unique<ClaimedDestination>(root, starting_intent(overwrite), sync, call);
  if (destination->journal().has_unsaved_changes()) destination->journal().save(call);
  const DraftOptions options = {.durable = sync};
  bool made = true;
  for (std::size_t level = 0; level < target.levels.size(); ++level) {
    Store& store = *target.starts[level].layout->store;
    made = made && write_metadata(store, target.levels[level], true, options, call);
  }
  // The image names its levels only once they are there.
  if (!made || (target.group_attributes &&
                !write_group(root, format, *target.group_attributes, true, options, call))) {
    fail(ErrorKind::already_exists, "{}: someone else has just created an array here", root.name());
  }
  parent_group.add_member(format, sync, call);
  return destination;
}

}  // namespace headrace::streaming
