// Stacks the files of a folder along the axes that their names tell. Each stage position, and each
// series of a file, is an image of its own in the ImageSet.
#include <algorithm>
#include <nlohmann/json.hpp>
#include <numeric>

#include "base/fail.h"
#include "base/strings.h"
#include "format/open_file.h"
#include "format/tiff/file_names.h"
#include "format/tiff/tiff.h"
#include "meaning/conventions.h"
#include "store/open_store.h"
#include "view/array_join.h"
#include "view/assemble.h"

namespace headrace {
namespace {

// More files than this are not taken for channels just because their channels differ.
constexpr std::size_t kMaxChannelFiles = 64;
constexpr const char* kPositionAxis = "p";

// Micro-Manager's summary lists the channels as they were acquired, which is their order here only
// if the files do not name them.
void add_summary(const std::string& text, const Array& image, Meaning& meaning) {
  const Meaning summary =
      read_meaning(parse_json(text), image.dims(), facts_of(image.state().metadata));
  for (std::size_t at = 0; at < meaning.axes.size(); ++at) {
    Axis& axis = meaning.axes[at];
    if (axis.step || !summary.axes[at].step) continue;
    axis.step = summary.axes[at].step;
    axis.unit = summary.axes[at].unit;
  }
  if (summary.channels.empty()) return;
  meaning.channels.resize(summary.channels.size());
  for (std::size_t at = 0; at < meaning.channels.size(); ++at) {
    Channel& channel = meaning.channels[at];
    if (channel.name.empty()) channel.name = summary.channels[at].name;
    const auto same = std::ranges::find(summary.channels, channel.name, &Channel::name);
    if (same != summary.channels.end() && !same->color.empty()) channel.color = same->color;
  }
}

class FolderStack {
 public:
  FolderStack(const Node& node, Location location)
      : store_(node.store), folder_(node.tiff_folder), location_(std::move(location)) {}

  // Throws unless the names form a grid.
  void arrange_by_names(Call& call) {
    const std::vector<std::string>& keys = folder_->keys;
    const auto named = keys.size() > 1 ? tiff::axes_in_names(keys) : tiff::NamedAxes{{{1}, "F"}};
    if (!named) {
      fail(
          ErrorKind::unsupported,
          "{0}: the names of its files, from {1} to {2}, vary in several numbers that form no full "
          "grid. If all files lie along one axis, name it: '{0}/*{3}' --stack t",
          store_->name(), keys.front(), keys.back(), keys.front().substr(keys.front().rfind('.')));
    }
    DimensionNames taken = opener(series())->open(0, call).dims();
    for (std::size_t at = 0; at < named->axes.letters.size(); ++at) {
      const char letter = named->axes.letters[at];
      std::string name = letter == 'R' ? kPositionAxis : lowercase({&letter, 1});
      for (int number = 1; std::ranges::count(taken, name) > 0; ++number)
        name = number == 1 ? "f" : fmt::format("f{}", number);
      taken.emplace_back(name);
      axes_.push_back({name, static_cast<std::size_t>(named->axes.shape[at])});
      if (name == "c" && named->channels.size() == axes_.back().extent)
        axes_.back().labels = named->channels;
      if (name == kPositionAxis) position_axis_ = at;
    }
  }

  // Where the names do not tell what one axis of files is, the way in which the files differ may.
  // Returns whether the axis has got another name.
  bool arrange_by_contents(const JoinedArray& stack) {
    if (axes_.size() > 1 || axes_.front().name != "f") return false;
    if (stack.mismatches.contains(Mismatch::position)) position_axis_ = 0;
    if (position_axis_ || !stack.mismatches.contains(Mismatch::channel) ||
        channel_axis(stack.meaning.axes) || axes_.front().extent > kMaxChannelFiles) {
      return false;
    }
    axes_.front().name = "c";
    return true;
  }

  JoinedArray stack_all(JoinContext& context) const {
    std::vector<std::size_t> numbers(folder_->keys.size());
    std::iota(numbers.begin(), numbers.end(), 0);
    return stack(numbers, axes_, series(), context);
  }

  // The images are numbered by position, and then by series.
  ImageSet image_set() const {
    ImageSet set = folder_->images;
    if (folder_->keys.size() == 1) return set;
    set.all.resize(positions() * set.all.size());
    std::iota(set.all.begin(), set.all.end(), 0);
    set.held = set.all;
    set.opened = position_axis_ ? std::nullopt : std::optional(0);
    set.read = [*this](const ImageSet::Numbers& numbers, Call& call) {
      ImageSet::Images images;
      JoinContext context(call);
      for (const std::int64_t number : numbers)
        images.arrays.push_back(read_image(static_cast<std::size_t>(number), context));
      context.report();
      return images;
    };
    const auto is_unknown = [](const GridAxis& axis) { return is_sequence_name(axis.name); };
    if (axes_.size() > 1 && std::ranges::any_of(axes_, is_unknown)) {
      set.refusal = fmt::format(
          "{}: the names of its files, from {} to {}, do not tell what their numbers stand for. "
          "Name "
          "the axes with --dims, or in a pattern such as 'img_{{t}}_{{z}}.tif'.",
          store_->name(), folder_->keys.front(), folder_->keys.back());
    }
    return set;
  }

 private:
  std::int64_t series() const { return folder_->images.opened.value_or(0); }
  std::size_t positions() const { return position_axis_ ? axes_[*position_axis_].extent : 1; }

  std::shared_ptr<const SourceOpener> opener(std::int64_t series) const {
    auto opener = std::make_shared<SourceOpener>();
    opener->location = [folder = folder_, above = location_](std::size_t number) {
      return location_below(above, folder->keys[number]);
    };
    opener->open = [store = store_, folder = folder_, location = opener->location, series](
                       std::size_t number, Call& call) {
      Node node = open_folder_tiff(store, folder->keys[number], series, call);
      return array_handle(location(number), std::move(node.store),
                          std::move(node.metadata.value()));
    };
    return opener;
  }

  JoinedArray stack(std::span<const std::size_t> numbers, std::span<const GridAxis> axes,
                    std::int64_t series, JoinContext& context) const {
    JoinedArray joined = stack_on_grid(opener(series), numbers, axes,
                                       {.name = store_->name(), .lenient = true}, context);
    add_summary(folder_->summary, joined.array, joined.meaning);
    joined.array = view_with_meaning(joined.array, joined.meaning);
    return joined;
  }

  Metadata read_image(std::size_t number, JoinContext& context) const {
    const ImageSet::Numbers& all_series = folder_->images.all;
    std::vector<GridAxis> axes = axes_;
    std::size_t stride = 1;  // How many consecutive files belong to one position.
    if (position_axis_) {
      for (std::size_t at = *position_axis_ + 1; at < axes.size(); ++at) stride *= axes[at].extent;
      axes.erase(axes.begin() + static_cast<std::ptrdiff_t>(*position_axis_));
    }
    std::vector<std::size_t> numbers;
    for (std::size_t file = 0; file < folder_->keys.size(); ++file) {
      if (file / stride % positions() == number / all_series.size()) numbers.push_back(file);
    }
    JoinedArray image = stack(numbers, axes, all_series[number % all_series.size()], context);
    const std::string& key = folder_->keys[numbers.front()];
    if (position_axis_ && image.meaning.name.empty())
      image.meaning.name = key.substr(0, key.rfind('.'));
    return view_with_meaning(image.array, image.meaning).state().metadata;
  }

  std::shared_ptr<Store> store_;
  std::shared_ptr<const TiffFolder> folder_;
  Location location_;
  std::vector<GridAxis> axes_;
  std::optional<std::size_t> position_axis_;
};

}  // namespace

Metadata assemble_tiff_folder(const Node& folder, const Location& location, Call& call) {
  FolderStack files(folder, location);
  files.arrange_by_names(call);
  std::optional<JoinContext> context(std::in_place, call);
  JoinedArray stack = files.stack_all(*context);
  if (files.arrange_by_contents(stack)) stack = files.stack_all(context.emplace(call));

  ImageSet set = files.image_set();
  for (std::string& warning : context->warnings()) set.omissions.push_back(std::move(warning));
  for (const std::string& omission : set.omissions) call.warn(omission);
  Metadata metadata = stack.array.state().metadata;
  if (set.all.size() > 1 || !set.omissions.empty() || !set.refusal.empty())
    metadata.image_set = std::make_shared<ImageSet>(std::move(set));
  return metadata;
}

}  // namespace headrace
