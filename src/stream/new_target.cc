#include "stream/new_target.h"

#include <bit>
#include <nlohmann/json.hpp>

#include "copy/spec/layout_fitter.h"
#include "dataset/image/pyramid_levels.h"
#include "format/new_array.h"
#include "format/node.h"
#include "headrace/text.h"
#include "meaning/conventions.h"
#include "node/parent_group.h"
#include "store/open_store.h"
#include "store/prefix_store.h"
#include "stream/position_groups.h"

namespace headrace::streaming {
namespace {

// Limits the layers of automatic chunks. Deeper chunks mean fewer objects, but need more memory,
// and frames wait longer until they are safe.
constexpr std::uint64_t kMaxAutomaticLayerSize = 64 * kMiB;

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
          .dims = split_axis_letters(spec.dims, shape.size()),
          .attributes = spec.attributes};
}

// Chooses chunks whose layer takes at most an eighth of `memory`, or one frame. A new array's usual
// chunks would be so deep that one layer could fill the memory. Those of an image, whose stored
// `axes` are given, hold one time point and one channel.
Shape shallow_chunks(ArraySpec spec, const AxisOrder& order, const AxisList& axes, Format format,
                     std::uint64_t memory) {
  const auto is_one_per_chunk = [&](int axis) {
    const std::int64_t stored = order.stored_axes[axis];
    return stored == AxisOrder::kPosition || (!axes.empty() && !axes[stored].spatial());
  };
  const auto holds_channels = [&](int axis) {
    const std::int64_t stored = order.stored_axes[axis];
    return stored != AxisOrder::kPosition && !axes.empty() && axes[stored].type == "channel";
  };
  // Chunks are deep along the last leading axis that does not hold channels.
  int deep = order.leading_axes - 1;
  while (deep > 0 && holds_channels(deep)) --deep;
  Dims shape = order.from_stored(Dims(spec.shape), 1);
  std::uint64_t plane_size = spec.type.size;
  for (int axis = deep + 1; axis < shape.rank(); ++axis) plane_size *= shape[axis];
  const std::uint64_t layer = std::min(kMaxAutomaticLayerSize, memory / 8);
  const auto depth =
      static_cast<std::int64_t>(std::bit_floor(std::max<std::uint64_t>(layer / plane_size, 1)));
  shape[deep] = shape[deep] == 0 ? depth : std::min(shape[deep], depth);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (axis < deep || is_one_per_chunk(axis)) shape[axis] = 1;
  }
  spec.shape = order.to_stored(shape).to_shape();
  return new_metadata(spec, format, Call()).grid.chunks.to_shape();
}

// The user's attributes, merged with the group's own.
std::string merged_attributes(const std::string& given, const std::string& own) {
  Json attributes = parse_json(given);
  attributes.merge_patch(parse_json(own));
  return dump_json(attributes);
}

AxisOrder order_for(const Acquisition& acquisition, const ArraySpec& array) {
  return {acquisition, acquisition.dims.empty() ? DimensionNames(array.shape.size()) : array.dims};
}

}  // namespace

NewTarget::NewTarget(const Location& location, const StreamSpec& spec, std::uint64_t memory,
                     Call& call)
    : location_(location),
      spec_(spec),
      call_(call),
      target_{.root = open_store(location), .is_image = spec.describes_image()} {
  ArraySpec array = empty_array_spec(*target_.root, spec);
  const Format format = ParentGroup(location, call).choose_format(spec.layout.format);
  require_streamable(*target_.root, array.type, format);
  array.layout.format = format_name(format);
  target_.acquisition.frame_axes =
      static_cast<int>(array.shape.size() - 1 - spec.inner_shape.size());
  if (target_.is_image) {
    const ImageDesign& image = image_.emplace(spec, array.shape, array.type, format, call);
    target_.acquisition = image.acquisition();
    array.shape = image.shape();
    array.dims = names_of_image_axes(image.axes());
    array.layout.chunks = image.stored_blocking(spec.layout.chunks);
    array.layout.shards = image.stored_blocking(spec.layout.shards);
  }
  target_.stored_acquisition = {.frame_axes = static_cast<int>(array.shape.size()) - 1};
  const AxisOrder order = order_for(target_.acquisition, array);
  if (const auto rule = spec.layout.chunks.rule;
      rule == Blocking::Rule::keep || rule == Blocking::Rule::automatic) {
    array.layout.chunks =
        shallow_chunks(array, order, image_ ? image_->axes() : AxisList(), format, memory);
  }
  Metadata metadata = new_metadata(array, format, call);
  std::vector<Halving> halvings = image_ ? image_->halvings() : std::vector<Halving>();
  if (image_) {
    root_attributes_ = new_group_attributes(metadata.attributes, format, call);
    metadata.attributes = copying::value_attributes(metadata.attributes);
    metadata.keys.separator = '/';
    skip_missing(read_meaning(metadata), halvings);
  }
  for (std::size_t level = 0; level <= halvings.size(); ++level) {
    if (level > 0) metadata = copying::halved_metadata(metadata, halvings[level - 1]);
    levels_.push_back(metadata);
    target_.starts.push_back(LevelStartState::for_new_arrays(
        target_.arrays_at(image_ ? std::to_string(level) : "", halvings.size() + 1), metadata,
        order));
  }
  target_.set_halvings(std::move(halvings));
}

void NewTarget::create(bool sync) {
  Store& root = *target_.root;
  const ParentGroup parent_group(location_, call_);
  destination_ =
      std::make_unique<ClaimedDestination>(root, starting_intent(spec_.overwrite), sync, call_);
  if (destination_->journal().has_unsaved_changes()) destination_->journal().save(call_);
  // The root's metadata comes last, so that whoever finds it finds all else too.
  target_.store_acquisition(sync, call_);
  const DraftOptions options = {.durable = sync};
  if (!create_arrays(options) || (image_ && !create_groups(options)))
    fail(ErrorKind::already_exists, "{}: someone else has just created an array here", root.name());
  parent_group.add_member(levels_.front().format, sync, call_);
}

bool NewTarget::create_arrays(const DraftOptions& options) {
  std::atomic<bool> made = true;
  const std::size_t positions = target_.starts.front().layout->arrays.size();
  const auto create_levels = [&](std::size_t position) {
    for (std::size_t level = 0; level < levels_.size() && made; ++level) {
      Store& store = target_.starts[level].layout->arrays[position];
      if (!write_metadata(store, levels_[level], /*exclusive=*/true, options, call_)) made = false;
      // Without a record, arrays that have their full shape would count as complete.
      const StreamRecord empty = {.frame_axes = target_.acquisition.frame_axes};
      if (made && position == 0 && !target_.acquisition.grows &&
          !write_stream_record(store, empty, Expect::anything(), options.durable, call_)) {
        made = false;
      }
    }
  };
  for_each_number(positions, kMaxMetadataThreads, call_, create_levels);
  return made;
}

bool NewTarget::create_groups(const DraftOptions& options) {
  std::atomic<bool> made = true;
  const Format format = levels_.front().format;
  const auto create = [&](const std::string& path, const std::string& attributes) {
    if (!write_group(*store_below(target_.root, path), format, attributes, /*exclusive=*/true,
                     options, call_)) {
      made = false;
    }
  };
  const std::vector<std::string>& names = target_.acquisition.positions;
  const std::vector<std::string> images = position_paths(names);
  const std::vector<NewGroup> groups = names.empty()
                                           ? std::vector<NewGroup>{{"", image_->attributes(0)}}
                                           : position_groups(names, format);
  for_each_number(images.size(), kMaxMetadataThreads, call_,
                  [&](std::size_t at) { create(images[at], image_->attributes(at)); });
  for_each_number(groups.size() - 1, kMaxMetadataThreads, call_,
                  [&](std::size_t at) { create(groups[at].path, groups[at].attributes); });
  if (made) create("", merged_attributes(root_attributes_, groups.back().attributes));
  return made;
}

}  // namespace headrace::streaming
