#include "copy/display_windows.h"

#include "copy/runnable_task.h"
#include "copy/spec/group_documents.h"
#include "runtime/parallel_for.h"

namespace headrace::copying {
namespace {

constexpr std::string_view kDisplayKey = "omero";

}  // namespace

DisplayWindows::DisplayWindows(Context& context) {
  find_images(context.spec(), context.call());
  std::vector<std::pair<Image*, std::size_t>> channels;
  for (auto& [path, image] : images_) {
    for (std::size_t at = 0; at < image.ranges.size(); ++at) channels.emplace_back(&image, at);
  }
  const auto measure = [&](std::size_t index) {
    const auto [image, at] = channels[index];
    const auto finest = rooted_metadata(*image->finest);
    const auto coarsest = rooted_metadata(*image->coarsest);
    const auto read_back = [&](const Metadata& level) {
      ArrayRegion region(context.store(), level);
      region.evicts = context.jobs().limits().sync();
      return region;
    };
    image->ranges[at] = measure_channel(image->windows, image->windows.channels[at],
                                        read_back(*finest), read_back(*coarsest), context.jobs());
  };
  parallel_for(channels.size(), context.jobs().sharing().width, context.call(), measure);
}

void DisplayWindows::find_images(const CopySpec& spec, Call& call) {
  std::map<std::string_view, const NewArray*> arrays;
  const auto note = [&](const std::string& path, Json& attributes) {
    call.check();
    auto windows = find_incomplete_windows(attributes, path);
    if (!windows) return false;
    if (arrays.empty()) {
      for (const NewArray& array : spec.arrays) arrays.emplace(array.path, &array);
    }
    if (!arrays.contains(windows->finest)) return false;
    if (!arrays.contains(windows->coarsest)) windows->coarsest = windows->finest;
    images_.emplace(path, Image{*windows, arrays[windows->finest], arrays[windows->coarsest],
                                std::vector<ChannelRange>(windows->channels.size())});
    return false;
  };
  for (const auto* documents : {&spec.documents, &spec.last_documents}) {
    for (const NewDocument& document : *documents) edit_groups(document, kDisplayKey, note);
  }
}

NewDocument DisplayWindows::completed(const NewDocument& document) const {
  const auto complete = [&](const std::string& path, Json& attributes) {
    const auto found = images_.find(path);
    if (found == images_.end()) return false;
    const Image& image = found->second;
    complete_windows(attributes, image.windows, image.ranges, image.finest->metadata->type);
    return true;
  };
  return {document.key, edit_groups(document, kDisplayKey, complete)};
}

std::string without_windows(const NewDocument& document) {
  return edit_groups(document, kDisplayKey, [](const std::string& /*path*/, Json& attributes) {
    erase_windows(attributes);
    return true;
  });
}

}  // namespace headrace::copying
