#include "stream/existing_target.h"

#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "dataset/ome/ome_multiscales.h"
#include "headrace/text.h"
#include "meaning/conventions.h"
#include "meaning/json_members.h"
#include "node/group_view.h"
#include "node/open.h"
#include "node/resize.h"
#include "store/open_store.h"
#include "stream/position_groups.h"

namespace headrace::streaming {
namespace {

// An array, or the first of a stream's images.
struct StoredLevels {
  bool is_image() const { return !paths.front().empty(); }

  std::vector<std::string> paths;  // Within the image. A single empty one for an array.
  std::vector<Array> arrays = {};
  std::vector<Halving> halvings = {};
  DimensionNames dims = {};                // One for each axis. Only an image's have names.
  std::vector<std::string> channels = {};  // Their names, if the image states them.
};

// Returns no levels unless the group has valid multiscale metadata. An axis counts as halved where
// its scale grows by more than half.
StoredLevels read_multiscale(const Group& group) {
  const Json attributes = parse_json(group.attributes());
  const Json& ome = ome_attributes(attributes);
  StoredLevels levels;
  try {
    const Json& multiscale = ome.at("multiscales").at(0);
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
    levels.dims = names_of_image_axes(parse_multiscale_axes(multiscale));
  } catch (const std::exception&) {
    return {};
  }
  const Json* const omero = find_member(ome, "omero");
  if (const Json* channels = omero != nullptr ? list_member(*omero, "channels") : nullptr) {
    for (const Json& channel : *channels)
      levels.channels.push_back(string_member(channel, "label"));
  }
  return levels;
}

// Whether `coarser` is `finer` halved, ignoring the length of the growing axis.
bool is_halved(const Metadata& finer, const Halving& halving, const Metadata& coarser,
               std::optional<int> growing_axis) {
  const int rank = finer.grid.rank();
  if (halving.factors.rank() != rank || coarser.grid.rank() != rank || coarser.type != finer.type ||
      !can_halve(finer.type) || halving.factors.product() > 8) {
    return false;
  }
  Dims halved = halving.halved(finer.grid.shape);
  if (growing_axis) halved[*growing_axis] = coarser.grid.shape[*growing_axis];
  return halved == coarser.grid.shape;
}

StoredLevels open_levels(const ArrayOrGroup& root, const std::optional<Acquisition>& acquisition,
                         Call& call) {
  const auto* const plate =
      acquisition && !acquisition->positions.empty() ? std::get_if<Group>(&root) : nullptr;
  const ArrayOrGroup found =
      plate != nullptr ? open_member(*plate, position_paths(acquisition->positions).front(), call)
                       : root;
  const auto* const group = std::get_if<Group>(&found);
  StoredLevels levels = group != nullptr ? read_multiscale(*group) : StoredLevels{{""}};
  if (levels.paths.empty()) {
    fail(ErrorKind::invalid_argument,
         "{}: is a group, but no OME-Zarr image. Name one of the arrays in it.",
         store_of(found).name());
  }
  for (const std::string& path : levels.paths) {
    const ArrayOrGroup member = group != nullptr ? open_member(*group, path, call) : found;
    const auto* const array = std::get_if<Array>(&member);
    if (array == nullptr)
      fail(ErrorKind::damaged, "{}: is a level, but no array", store_of(found).name(path));
    levels.arrays.push_back(*array);
  }
  levels.dims.resize(levels.arrays.front().shape().size());
  return levels;
}

std::string joined(const std::vector<std::string>& names) {
  return fmt::format("{:.200}", fmt::to_string(fmt::join(names, ", ")));
}

// The acquisition to go on with. What the stream record or the frame metadata depends on must stay
// as it was, and the rest follows `spec`.
Acquisition continued_acquisition(const StreamSpec& spec, const StoredLevels& levels,
                                  const std::optional<Acquisition>& stored, Store& root,
                                  Call& call) {
  const int rank = static_cast<int>(levels.dims.size());
  Acquisition acquisition = stored.value_or(Acquisition{.frame_axes = std::max(rank - 1, 0)});
  const auto record = read_stream_record(*levels.arrays.front().state().store, call);
  int frame_axes = acquisition.frame_axes;
  if (!spec.inner_shape.empty())
    frame_axes = std::max(rank - 1 - static_cast<int>(spec.inner_shape.size()), 0);
  if (spec.frame_shape) frame_axes = static_cast<int>(spec.frame_shape->size());
  if (record) {
    acquisition.frame_axes = record->frame_axes;
  } else if (frame_axes != acquisition.frame_axes && acquisition.dims.empty() &&
             !has_frame_metadata(root, call)) {
    acquisition.frame_axes = frame_axes;
  }
  if (!levels.is_image()) return acquisition;

  std::vector<std::string> current = acquisition.dims;
  for (int axis = 0; acquisition.dims.empty() && axis < rank; ++axis)
    current.push_back(levels.dims[axis].value_or(""));
  std::vector<std::string> given;
  for (const auto& name : split_axis_letters(spec.dims, current.size()))
    given.push_back(image_axis_name(name.value_or("")));
  if (given == current || !std::ranges::is_permutation(given, current)) return acquisition;
  if (stored || record || has_frame_metadata(root, call)) {
    fail(ErrorKind::invalid_argument, "{}: was acquired in the order ({}), not ({})", root.name(),
         joined(current), joined(given));
  }
  acquisition.dims = given;
  return acquisition;
}

AxisOrder order_of(const Acquisition& acquisition, const StoredLevels& levels) {
  const Array::State& finest = levels.arrays.front().state();
  const Shape shape = finest.metadata.grid.shape.to_shape();
  try {
    const AxisOrder order(acquisition, levels.dims);
    for (int axis = 0; axis < std::ssize(shape); ++axis) {
      if (shape[axis] == 0 && axis != order.growing_axis)
        fail(ErrorKind::invalid_argument, "only the first axis may be empty");
    }
    return order;
  } catch (const Error& error) {
    fail(ErrorKind::invalid_argument, "{}: has the shape {}, which such frames cannot extend: {}",
         finest.store->name(), format_shape(shape), error.what());
  }
}

void require_same_frames(const FrameLayout& layout, const StreamSpec& spec) {
  const std::string name = layout.arrays.root().name();
  const Shape frame = layout.given_frame_shape();
  const DataType& type = layout.metadata.type;
  if (spec.frame_shape.value_or(frame) != frame || spec.type.value_or(type) != type) {
    fail(ErrorKind::invalid_argument, "{}: has frames of {} {}, not of {} {}", name,
         format_shape(frame), type.name(), format_shape(spec.frame_shape.value_or(frame)),
         spec.type.value_or(type).name());
  }
  if (!spec.inner_shape.empty() && spec.inner_shape != layout.inner_shape()) {
    fail(ErrorKind::invalid_argument, "{}: has the inner axes {}, not {}", name,
         format_shape(layout.inner_shape()), format_shape(spec.inner_shape));
  }
}

// Frames in another order of positions or channels would go to the wrong ones.
void require_same_names(const StreamTarget& target, const StoredLevels& levels,
                        const StreamSpec& spec) {
  const auto require = [&](const char* what, const auto& stored, const auto& given) {
    if (given.empty() || given == stored) return;
    const auto at = std::ranges::mismatch(given, stored).in1 - given.begin();
    const auto name = [&](const std::vector<std::string>& names) {
      return at < std::ssize(names) ? fmt::format("'{:.80}'", names[at]) : "none";
    };
    fail(ErrorKind::invalid_argument,
         "{}: has {} as {} {}, and {} is given. Give the same, or none.", target.root->name(),
         name(stored), what, at, name(given));
  };
  std::vector<std::string> positions;
  positions.reserve(spec.positions.size());
  for (const Position& position : spec.positions)
    positions.push_back(normalize_position_name(position.name));
  require("position", target.acquisition.positions, positions);
  if (levels.channels.empty()) return;
  Meaning meaning = {.axes = {{"c", "channel"}}};
  name_channels(meaning, {std::ssize(spec.channels)}, spec.channels);
  std::vector<std::string> channels;
  for (const Channel& channel : meaning.channels) {
    const bool only_colored = channel.name.empty() && channels.size() < levels.channels.size();
    channels.push_back(only_colored ? levels.channels[channels.size()] : channel.name);
  }
  require("channel", levels.channels, channels);
}

// Returns false if a stream was killed while it erased the location.
bool finish_killed_start(Store& root, Call& call) {
  const auto journal = read_journal(root, JournalName::for_new_array(), call);
  if (!journal || journal->job != starting_intent(false).job.job) return true;
  if (journal->clearing) return false;
  WriteIntent leftover = starting_intent(false);
  leftover.creates = false;
  leftover.part = JournalName::for_new_array();
  ClaimedDestination(root, leftover, true, call).complete(nullptr);
  return true;
}

}  // namespace

std::optional<StreamTarget> open_existing_target(const Location& location, const StreamSpec& spec,
                                                 Call& call) {
  StreamTarget target = {.root = open_store(location)};
  Store& root = *target.root;
  if (find_node(root, call) == NodeKind::none || !finish_killed_start(root, call))
    return std::nullopt;
  const std::optional<Acquisition> stored = read_acquisition(root, call);
  StoredLevels levels =
      open_levels(open_any(location, Array::Mode::read_write, call), stored, call);
  target.is_image = levels.is_image();
  if (!target.is_image && spec.describes_image()) {
    fail(ErrorKind::invalid_argument,
         "{}: is an array, so it has no pyramid, positions or channels to go on with", root.name());
  }
  const Metadata& finest = levels.arrays.front().state().metadata;
  require_streamable(root, finest.type, finest.format);
  target.acquisition = continued_acquisition(spec, levels, stored, root, call);
  target.stored_acquisition = stored.value_or(Acquisition{.frame_axes = finest.grid.rank() - 1});
  require_same_names(target, levels, spec);
  const AxisOrder order = order_of(target.acquisition, levels);
  for (std::size_t level = 0; level < levels.paths.size(); ++level) {
    const Array::State& array = levels.arrays[level].state();
    if (level > 0 && !is_halved(levels.arrays[level - 1].state().metadata,
                                levels.halvings[level - 1], array.metadata, order.growing_axis)) {
      fail(ErrorKind::unsupported, "{}: is not the level before it halved, so it cannot grow",
           array.store->name());
    }
    require_streamable(*array.store, array.metadata.type, array.metadata.format);
    const LevelArrays arrays = target.arrays_at(levels.paths[level], levels.paths.size());
    arrays.for_each(call, [&](std::size_t at) { finish_resize(arrays[at], array.metadata, call); });
    target.starts.push_back(
        LevelStartState::for_existing_arrays(arrays, array.metadata, order, call));
  }
  require_same_frames(*target.starts.front().layout, spec);
  skip_missing(read_meaning(finest), levels.halvings);
  target.set_halvings(std::move(levels.halvings));
  return target;
}

std::vector<std::optional<std::string>> metadata_of_safe_frames(const Location& location,
                                                                Call& call) {
  const ArrayOrGroup root = open_any(location, Array::Mode::read, call);
  StreamTarget target = {.root = std::visit([](auto& node) { return node.state().store; }, root)};
  const std::optional<Acquisition> stored = read_acquisition(*target.root, call);
  const StoredLevels levels = open_levels(root, stored, call);
  const Array::State& finest = levels.arrays.front().state();
  target.acquisition = continued_acquisition({}, levels, stored, *target.root, call);
  const FrameLayout layout(target.arrays_at(levels.paths.front(), 1), finest.metadata,
                           order_of(target.acquisition, levels));
  // The record is written after the shape, so a shape that is read later is at least as new.
  const auto record = read_stream_record(*finest.store, call);
  const auto current = record ? read_metadata(*finest.store, call) : std::nullopt;
  const bool same_axes = current && current->grid.rank() == finest.metadata.grid.rank();
  const Dims& shape = (same_axes ? *current : finest.metadata).grid.shape;
  // The frame metadata is never behind the frames, so it is read last.
  return read_frame_metadata(*target.root, count_safe_frames(layout, shape, record), call);
}

}  // namespace headrace::streaming
