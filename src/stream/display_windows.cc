#include "stream/display_windows.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "dataset/ome/ome_windows.h"
#include "format/zarr/zarr2.h"
#include "format/zarr/zarr3.h"
#include "node/consolidation.h"
#include "node/open.h"
#include "runtime/memory_costs.h"
#include "runtime/parallel_for.h"
#include "store/open_store.h"
#include "store/prefix_store.h"
#include "stream/level_arrays.h"

namespace headrace::streaming {
namespace {

// The windows are measured on this many images, since some wells may be empty.
constexpr std::size_t kMaxMeasuredImages = 4;

// Empty unless the image's windows are still those that add_full_range_windows() gave it.
std::optional<IncompleteWindows> erase_full_range_windows(Json& attributes, const DataType& type) {
  Json full = attributes;
  erase_windows(full);
  add_full_range_windows(full, type);
  if (nlohmann::json(full) != nlohmann::json(attributes)) return std::nullopt;
  erase_windows(attributes);
  return find_incomplete_windows(attributes, "");
}

// Widens each of `ranges` to take in that channel's values in the image.
void measure_image(const Group& image, const IncompleteWindows& windows,
                   std::vector<std::optional<ChannelRange>>& ranges, JobGroup& jobs) {
  const auto open_level = [&](const std::string& path) {
    return open_array(location_below(image.state().location, path), jobs.call());
  };
  const Array finest = open_level(windows.finest);
  const Array coarsest = open_level(windows.coarsest);
  for (std::size_t channel = 0; channel < ranges.size(); ++channel) {
    const ChannelRange own =
        measure_channel(windows, channel, finest.state().region(), coarsest.state().region(), jobs);
    // An image without frames.
    if (own.min == 0 && own.max == 0) continue;
    const ChannelRange all = ranges[channel].value_or(own);
    ranges[channel] = {std::min(own.min, all.min), std::max(own.max, all.max),
                       std::min(own.start, all.start), std::max(own.end, all.end)};
  }
}

void replace_full_range_windows(const StreamedImages& streamed, Call& call) {
  const Location& location = streamed.location;
  const std::vector<std::string>& images = streamed.paths;
  const DataType& type = streamed.type;
  const auto open_image = [&](std::size_t index) {
    const std::string& path = images[index];
    const Location where = path.empty() ? location : location_below(location, path);
    const ArrayOrGroup found = open_any(where, Array::Mode::read, call);
    if (const auto* const group = std::get_if<Group>(&found)) return *group;
    fail(ErrorKind::changed, "{}: is no longer an image", open_store(where)->name());
  };
  JobGroup jobs(call, "stream");
  std::vector<std::optional<ChannelRange>> measured;
  const std::size_t count = std::min(images.size(), kMaxMeasuredImages);
  for (std::size_t at = 0; at < count; ++at) {
    const Group image = open_image(at * images.size() / count);
    Json attributes = parse_json(image.attributes());
    const auto windows = erase_full_range_windows(attributes, type);
    if (!windows || (at > 0 && windows->channels.size() != measured.size())) return;
    measured.resize(windows->channels.size());
    measure_image(image, *windows, measured, jobs);
  }
  if (std::ranges::none_of(measured, [](const auto& range) { return range.has_value(); })) return;
  std::vector<ChannelRange> ranges;
  ranges.reserve(measured.size());
  for (const auto& range : measured) ranges.push_back(range.value_or(ChannelRange()));

  const std::shared_ptr<Store> root = open_store(location);
  const bool nested = streamed.format == Format::zarr3;
  const auto fit = [&](Json& document) {
    Json& attributes = nested ? document["attributes"] : document;
    Json fitted = attributes;
    const auto windows = erase_full_range_windows(fitted, type);
    if (!windows || windows->channels.size() != ranges.size()) return;
    complete_windows(fitted, *windows, ranges, type);
    attributes = fitted;
  };
  const ExtraThreads threads(kMaxMetadataThreads, kThreadMemory, call.memory_limit(), call);
  for_each_number(images.size(), threads.width(), call, [&](std::size_t index) {
    change_document(*store_below(root, images[index]), nested ? kZarr3Node : kZarr2Attributes, fit,
                    streamed.sync, call);
  });
  refresh_consolidated(location, streamed.format, streamed.sync, call, Refresh::with_members);
}

}  // namespace

void add_full_range_windows(Json& attributes, const DataType& type) {
  const auto windows = find_incomplete_windows(attributes, "");
  if (!windows) return;
  const bool is_signed = type.kind == DataType::Kind::signed_integer;
  const double half = std::ldexp(1, 8 * static_cast<int>(type.size) - 1);
  const double low = is_signed ? -half : 0;
  const double high = type.kind == DataType::Kind::floating ? 1 : low + 2 * half - 1;
  const std::vector<ChannelRange> ranges(windows->channels.size(), {low, high, low, high});
  complete_windows(attributes, *windows, ranges, type);
}

void fit_display_windows(const StreamedImages& images, const RunOptions& run) {
  if (images.paths.empty()) return;
  Call call(run);
  try {
    replace_full_range_windows(images, call);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::interrupted) throw;
    call.warn(
        fmt::format("all frames are safe, but the display windows are not set: {}", error.what()));
  }
}

}  // namespace headrace::streaming
