// Reads a folder of TIFF files. It opens as one array, with the files along its first axis. Where
// their names or their metadata say what they stand for, its ImageSet arranges them accordingly.
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <mutex>

#include "base/strings.h"
#include "format/tiff/file_names.h"
#include "format/tiff/file_set.h"
#include "format/tiff/micromanager.h"
#include "format/tiff/series_array.h"
#include "format/tiff/tiff.h"
#include "headrace/text.h"
#include "runtime/parallel_for.h"

namespace headrace {
namespace tiff {
namespace {

// More files than this are not taken for channels just because their channels differ.
constexpr std::size_t kMaxChannelFiles = 64;
// How many remote files are inspected at a time, and the memory that each may take.
constexpr std::size_t kRemoteInspections = 16;
constexpr std::uint64_t kInspectionMemory = 2 * kMiB;

[[noreturn]] void refuse_ndtiff(const Store& folder) {
  fail(ErrorKind::unsupported, "{}: {}", folder.name(), kNdTiffRefusal);
}

// Returns the keys of the TIFF files at the store's root, sorted by their numbers. Empty if the
// store cannot list, or is the destination of a copy.
std::vector<std::string> list_tiffs(Store& folder, Call& call) {
  std::vector<std::string> keys;
  bool has_ndtiff_index = false;
  const auto on_entry = [&](const Entry& entry) {
    if (entry.key.starts_with(".headrace")) {
      keys.clear();
      return false;
    }
    has_ndtiff_index = has_ndtiff_index || entry.key == "NDTiff.index";
    const std::string lower = lowercase(entry.key);
    if (entry.is_folder || lower.starts_with('.') ||
        !(lower.ends_with(".tif") || lower.ends_with(".tiff"))) {
      return true;
    }
    if (std::ssize(keys) == kMaxPages) {
      fail(ErrorKind::unsupported, "{}: has more than {} TIFF files", folder.name(), kMaxPages);
    }
    keys.emplace_back(entry.key);
    return true;
  };
  if (!folder.list({.recursive = false}, on_entry, call)) return {};
  if (has_ndtiff_index && !keys.empty()) refuse_ndtiff(folder);
  sort_file_names(keys);
  return keys;
}

// Returns the series' pages with one entry for each plane, in the order of the planes.
Pages pages_in_order(Series& series) {
  if (series.pages.stride > 0) return std::move(series.pages);
  const Page& page = series.first;
  const auto [depth, height, width] = page.pixels.extents;
  const std::int64_t values = Dims(series.shape).product();
  Pages pages = {series.pages.file};
  pages.directories.resize(values / (page.pixels.samples * depth * height * width));
  for (const Run& run : series.runs) {
    std::copy_n(series.pages.directories.begin() + run.page, run.count,
                pages.directories.begin() + run.plane);
  }
  return pages;
}

// Files to be stacked, and which series of each.
struct FileStack {
  std::shared_ptr<Store> folder;
  std::vector<std::string> keys;
  std::int64_t index = 0;
};

Series series_in(File& file, std::int64_t index) {
  FoundSeries found = read_series(file, {{index}});
  if (found.series.empty()) {
    file.refuse(ErrorKind::damaged, "has no series {}, unlike the folder's first file", index);
  }
  if (!found.other_files.empty()) {
    file.refuse(ErrorKind::damaged,
                "is part of an OME-TIFF dataset that the folder's first file is not");
  }
  return std::move(found.series.front());
}

// Empty for a file that cannot be read, which is reported when its values are needed.
std::optional<Annotation> annotation_in(const FileStack& stack, std::size_t number, Call& call) {
  try {
    File file(open_required(stack.folder, stack.keys[number], call), File::Role::secondary, call);
    return series_in(file, stack.index).annotation;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::damaged && error.kind() != ErrorKind::unsupported) throw;
    return std::nullopt;
  }
}

// Whether the series states something that is often another in each file of a folder.
bool may_vary(const Series& series) {
  const Annotation& own = series.annotation;
  const auto is_identified = [](const ChannelStyle& channel) {
    return !channel.name.empty() || !channel.color.empty();
  };
  const bool rgb = !own.channels.empty() && own.channels.front().name == "red";
  return !own.origins.empty() || !own.transform.empty() || !own.crs.empty() ||
         !own.nodata.empty() || !own.calibrations.empty() || !own.palette.empty() ||
         (!rgb && std::ranges::any_of(own.channels, is_identified));
}

// The names of the parts of an annotation in which files differ.
using Differences = std::set<std::string_view>;

// Removes from `common` what `other` does not share.
void keep_common(Annotation& common, const Annotation& other, Differences& differences) {
  const auto keep = [&](auto& own, const auto& others, std::string_view what) {
    if (own.empty() || own == others) return;
    own.clear();
    differences.insert(what);
  };
  // A stage that stays in place still reports slightly different positions.
  const auto is_near = [&](char axis) {
    const auto own = common.origins.find(axis);
    const auto others = other.origins.find(axis);
    if (own == common.origins.end()) return true;
    if (others == other.origins.end() || own->second.unit != others->second.unit) return false;
    const auto step = other.steps.find(axis);
    const bool comparable = step != other.steps.end() && step->second.unit == own->second.unit;
    return std::abs(own->second.value - others->second.value) <=
           (comparable ? step->second.value : 0);
  };
  if (!is_near('X') || !is_near('Y')) {
    common.origins.clear();
    differences.insert("position");
  }
  keep(common.transform, other.transform, "position");
  keep(common.crs, other.crs, "coordinate system");
  keep(common.steps, other.steps, "voxel size");
  keep(common.palette, other.palette, "palette");
  keep(common.nodata, other.nodata, "missing value");
  keep(common.calibrations, other.calibrations, "scale, offset or unit");
  for (std::size_t at = 0; at < common.channels.size(); ++at) {
    const ChannelStyle others = at < other.channels.size() ? other.channels[at] : ChannelStyle();
    keep(common.channels[at].name, others.name, "channel");
    keep(common.channels[at].color, others.color, "channel");
  }
}

// Reduces the annotation of `series`, which is from the first file, to what holds for all of them.
Differences compare_files(const FileStack& stack, Series& series, Call& call) {
  Differences differences;
  if (stack.keys.size() == 1) return differences;
  Annotation& common = series.annotation;
  common.name.clear();
  if (series.first.pixels.samples == 1) {
    for (ChannelStyle& channel : common.channels) channel.window.reset();
  }
  if (!may_vary(series)) return differences;
  std::mutex mutex;  // Guards `common` and `differences`.
  const ExtraThreads threads(stack.folder->remote() ? kRemoteInspections : 1, kInspectionMemory,
                             call.memory_limit(), call);
  parallel_for(stack.keys.size() - 1, threads.width(), call, [&](std::size_t number) {
    const std::optional<Annotation> other = annotation_in(stack, number + 1, call);
    const std::scoped_lock lock(mutex);
    if (other) keep_common(common, *other, differences);
  });
  return differences;
}

std::string describe(const Differences& differences, const Store& folder) {
  return fmt::format("{}: its files differ in their {}, which one array cannot state for each",
                     folder.name(), fmt::join(differences, " and "));
}

// Extends `series`, which was read from the first file, to all files, along the `leading` axes.
// Reading a file of another shape or type throws.
Metadata stack_files(File& file, Series series, FileStack stack, const Axes& leading) {
  if (series.shape.size() + leading.shape.size() > kMaxRank) {
    file.refuse(ErrorKind::unsupported, "has too many axes to be stacked");
  }
  series.find_pages = [shape = series.shape, type = series.first.type, index = stack.index,
                       first = stack.keys.front()](File& other) {
    Series own = series_in(other, index);
    if (own.shape != shape || own.first.type != type) {
      other.refuse(
          ErrorKind::damaged,
          "is {} of {}, but the folder's first file, {}, is {} of {}. Move it out of the folder.",
          format_shape(own.shape), own.first.type.name(), first, format_shape(shape), type.name());
    }
    return pages_in_order(own);
  };
  series.pages = pages_in_order(series);
  const std::int64_t each = series.pages.count();
  series.runs.clear();
  series.runs.reserve(stack.keys.size());
  for (std::int64_t number = 0; number < std::ssize(stack.keys); ++number) {
    series.runs.push_back({.plane = number * each, .count = each, .file = number - 1});
  }
  series.shape.insert(series.shape.begin(), leading.shape.begin(), leading.shape.end());
  if (!series.axes.empty()) series.axes.insert(0, leading.letters);
  stack.keys.erase(stack.keys.begin());
  series.other_files = std::move(stack.keys);
  return array_of(file, std::move(series));
}

// The images of a folder: one for each stage position and each series of a file, in that order.
class FolderImages {
 public:
  FolderImages(FileStack all, NamedAxes named, ImageSet::Numbers series)
      : all_(std::move(all)), named_(std::move(named)), series_(std::move(series)) {
    Axes& axes = named_.axes;
    const std::size_t axis = axes.letters.find('R');
    if (axis == std::string::npos) return;
    positions_ = axes.shape[axis];
    position_stride_ = stride_of(axis);
    axes.letters.erase(axis, 1);
    axes.shape.erase(axes.shape.begin() + static_cast<std::ptrdiff_t>(axis));
  }

  std::int64_t count() const { return positions_ * std::ssize(series_); }

  ImageSet::Images operator()(const ImageSet::Numbers& numbers, Call& call) const {
    const MicroManagerSummary summary = read_summary(all_.folder, call);
    ImageSet::Images images;
    for (const std::int64_t number : numbers) {
      call.check();
      images.arrays.push_back(read_image(files_of(number), summary.common, call));
    }
    return images;
  }

 private:
  std::int64_t stride_of(std::size_t axis) const {
    const Shape& shape = named_.axes.shape;
    return count_planes({shape.begin() + static_cast<std::ptrdiff_t>(axis) + 1, shape.end()});
  }

  FileStack files_of(std::int64_t image) const {
    FileStack stack = {all_.folder, {}, series_[image % std::ssize(series_)]};
    for (std::int64_t at = image / std::ssize(series_) * position_stride_;
         at < std::ssize(all_.keys); at += positions_ * position_stride_) {
      stack.keys.insert(stack.keys.end(), all_.keys.begin() + at,
                        all_.keys.begin() + at + position_stride_);
    }
    return stack;
  }

  // Takes each channel from its first file, and otherwise from that file's name.
  std::vector<ChannelStyle> channels_along(std::size_t axis, const FileStack& stack,
                                           Call& call) const {
    std::vector<ChannelStyle> channels(named_.axes.shape[axis]);
    for (std::size_t at = 0; at < channels.size(); ++at) {
      const std::optional<Annotation> own = annotation_in(stack, at * stride_of(axis), call);
      if (own && own->channels.size() == 1) channels[at] = own->channels.front();
      if (channels[at].name.empty() && at < named_.channels.size()) {
        channels[at].name = named_.channels[at];
      }
    }
    return channels;
  }

  Metadata read_image(FileStack stack, const Annotation& summary, Call& call) const {
    const std::string key = stack.keys.front();
    File file(open_required(stack.folder, key, call), File::Role::primary, call);
    Series series = series_in(file, stack.index);
    Annotation& annotation = series.annotation;
    const std::size_t channel_axis = named_.axes.letters.find('C');
    if (channel_axis != std::string::npos) annotation.channels.clear();
    const Differences differences = compare_files(stack, series, call);
    if (!differences.empty()) call.warn(describe(differences, *stack.folder));
    annotation.steps.insert(summary.steps.begin(), summary.steps.end());
    if (channel_axis != std::string::npos) {
      annotation.channels = channels_along(channel_axis, stack, call);
      add_summary_channels(summary.channels, annotation.channels);
    }
    if (positions_ > 1 && annotation.name.empty()) annotation.name = key.substr(0, key.rfind('.'));
    return stack_files(file, std::move(series), std::move(stack), named_.axes);
  }

  // The summary lists the channels as they were acquired, which is their order here only if the
  // files do not name them.
  static void add_summary_channels(const std::vector<ChannelStyle>& summary,
                                   std::vector<ChannelStyle>& channels) {
    for (std::size_t at = 0; at < channels.size() && channels.size() == summary.size(); ++at) {
      if (channels[at].name.empty()) channels[at].name = summary[at].name;
      const auto same = std::ranges::find(summary, channels[at].name, &ChannelStyle::name);
      if (same != summary.end() && !same->color.empty()) channels[at].color = same->color;
    }
  }

  FileStack all_;
  NamedAxes named_;  // Without the axis of the positions.
  ImageSet::Numbers series_;
  std::int64_t positions_ = 1;
  std::int64_t position_stride_ = 1;  // How many consecutive files belong to one position.
};

// Decides what the files stand for, from their names or else from how they differ. `first` is the
// series of the first file. Returns nothing if they lie along several axes that we cannot name.
std::optional<NamedAxes> arrange(const FileStack& stack, const Series& first,
                                 const Differences& differences) {
  std::optional<NamedAxes> named = axes_in_names(stack.keys);
  if (!named) return named;
  std::string& letters = named->axes.letters;
  if (letters.find_first_of(first.axes) != std::string::npos) {
    if (letters.size() > 1) return std::nullopt;
    letters = "F";
  }
  if (letters == "F" && differences.contains("position")) letters = "R";
  if (letters == "F" && differences.contains("channel") && first.channels() == 1 &&
      first.channel_axis() == std::string::npos && stack.keys.size() <= kMaxChannelFiles) {
    letters = "C";
  }
  return named;
}

Metadata read_stack(File& file, FoundSeries found, FileStack stack) {
  Call& call = file.call();
  const Store& folder = *stack.folder;
  Series& series = found.series.front();
  stack.index = series.index;
  ImageSet set;
  const Differences differences = compare_files(stack, series, call);
  if (!differences.empty()) set.omissions.push_back(describe(differences, folder));
  if (found.images.size() > 1) {
    set.omissions.push_back(
        first_of_several(file, found, "Copy the folder with --series to choose one, or all."));
  }
  for (const std::string& omission : set.omissions) call.warn(omission);

  const Axes flat = {{std::ssize(stack.keys)}, "F"};
  const std::optional<NamedAxes> named = arrange(stack, series, differences);
  if (!named) {
    set.refusal = fmt::format(
        "{}: the names of its files, from {} to {}, vary in several parts, and do not tell a full "
        "grid of axes. Put each stack into a folder of its own, or name the files like "
        "t0_c1_z2.tif. If all files do lie along one axis, name the axes with --dims.",
        folder.name(), stack.keys.front(), stack.keys.back());
  }
  const bool rearranged = named && named->axes.letters != flat.letters;
  if (!rearranged) set.opened = 0;
  const bool is_one_image = named && !rearranged && set.omissions.empty();
  if (stack.keys.size() == 1) {
    set.all = set.held = found.images;
    set.read = image_reader(file, stack.keys);
  } else if (!is_one_image) {
    FolderImages images(stack, named.value_or(NamedAxes{flat}), found.images);
    set.all = set.held = all_of_them({}, images.count()).images;
    set.read = std::move(images);
  }
  Metadata metadata = stack_files(file, std::move(series), std::move(stack), flat);
  if (!is_one_image) metadata.image_set = std::make_shared<ImageSet>(std::move(set));
  return metadata;
}

}  // namespace
}  // namespace tiff

std::optional<Metadata> read_tiff_folder(const std::shared_ptr<Store>& folder, Call& call) {
  using namespace tiff;
  std::vector<std::string> keys = list_tiffs(*folder, call);
  if (keys.empty()) return std::nullopt;
  File file(open_required(folder, keys.front(), call), File::Role::primary, call);
  if (is_ndtiff(file)) refuse_ndtiff(*folder);
  FoundSeries found = read_series(file, {.folder = keys});
  if (found.series.empty()) file.refuse(ErrorKind::damaged, "has no image");
  if (found.other_files.empty()) {
    return read_stack(file, std::move(found), {folder, std::move(keys)});
  }
  const auto unused = std::count_if(keys.begin() + 1, keys.end(), [&](const std::string& key) {
    return !found.other_files.contains(key);
  });
  if (unused > 0) {
    file.warn(
        fmt::format("its dataset is read, of which {} of the folder's {} TIFF files are no part",
                    unused, keys.size()));
  }
  return array_of_first(file, std::move(found), std::move(keys));
}

}  // namespace headrace
