// Imaris 5.5. The volume of a time point and a channel is the dataset
// "DataSet/ResolutionLevel 0/TimePoint T/Channel C/Data", which is padded to whole chunks. Its true
// size, and all else, is in attributes, each of which is text.
#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "base/strings.h"
#include "base/utf8.h"
#include "meaning/cf_time.h"
#include "meaning/conventions.h"
#include "view/assemble.h"
#include "view/hdf5_pieces.h"

namespace headrace {
namespace {

constexpr const char* kFullResolution = "DataSet/ResolutionLevel 0";

// The attributes of one group, which may be absent.
class ImarisGroup {
 public:
  ImarisGroup(const FileGroup& root, const std::string& path, Call& call) {
    try {
      const Node node = open_in_file(root.file, root.kind, path, call);
      if (!node.group) return;
      attributes_ = parse_json(node.group->attributes);
      contents_ = node.group->in_file;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::not_found) throw;
    }
  }

  std::vector<std::int64_t> members(std::string_view prefix) const {
    return contents_ ? numbered_members(*contents_, prefix) : std::vector<std::int64_t>();
  }

  // Imaris stores text as a list of single bytes, each of which has been read as Latin-1.
  std::string text(const std::string& key) const {
    const Json* const value = find_member(attributes_, key);
    if (value == nullptr) return {};
    if (value->is_string()) return value->get<std::string>();
    std::string bytes;
    for (const Json& item : *value) {
      for (const char32_t code :
           code_points(item.is_string() ? item.get<std::string>() : item.dump()))
        bytes += static_cast<char>(code);
    }
    return utf8_or_latin1(bytes);
  }
  std::vector<double> numbers(const std::string& key) const {
    std::vector<double> numbers;
    const std::string all = text(key);
    for (const std::string_view word : split(all, ' ')) {
      if (const auto number = parse_number(word)) numbers.push_back(*number);
    }
    return numbers;
  }
  std::optional<double> number(const std::string& key) const {
    return parse_number(trim(text(key)));
  }

 private:
  Json attributes_;
  std::shared_ptr<const FileGroup> contents_;
};

Channel read_channel(const ImarisGroup& info) {
  Channel channel = {info.text("Name")};
  if (channel.name == "(name not specified)") channel.name.clear();
  if (const std::vector<double> rgb = info.numbers("Color"); rgb.size() == 3) {
    for (const double part : rgb)
      channel.color += fmt::format("{:02X}", std::lround(255 * std::clamp(part, 0.0, 1.0)));
  }
  const std::vector<double> range = info.numbers("ColorRange");
  if (range.size() == 2 && range[0] < range[1]) channel.window = {range[0], range[1]};
  return channel;
}

// Takes the mean interval between the time stamps.
void read_time_step(const ImarisGroup& info, std::int64_t count, Axis& axis) {
  const auto stamp = [&](std::int64_t number) {
    return TimeUnits::parse(
        {.units = "seconds since " + info.text(fmt::format("TimePoint{}", number))});
  };
  const auto first = stamp(1);
  const auto last = stamp(count);
  if (count < 2 || !first || !last) return;
  const double step = last->rebase(*first)[1] / static_cast<double>(count - 1);
  if (step > 0) set_step(axis, step, "s");
}

}  // namespace

std::optional<Metadata> assemble_imaris(const Node& node, const Location& location, Call& call) {
  const FileGroup& root = *node.group.value().in_file;
  if (std::ranges::count(root.members, "DataSet") == 0) return std::nullopt;
  const std::vector<std::int64_t> times =
      ImarisGroup(root, kFullResolution, call).members("TimePoint ");
  if (times.empty()) return std::nullopt;
  const auto time_path = [](std::int64_t time) {
    return fmt::format("{}/TimePoint {}", kFullResolution, time);
  };
  const std::vector<std::int64_t> channels =
      ImarisGroup(root, time_path(times.front()), call).members("Channel ");
  std::vector<std::string> paths;
  for (const std::int64_t time : times) {
    for (const std::int64_t channel : channels)
      paths.push_back(fmt::format("{}/Channel {}/Data", time_path(time), channel));
  }
  JoinContext context(call);
  const Array padded = stack_volumes(root, location, paths, channels.size(), context);
  if (std::ranges::count(root.members, "DataSet1") > 0)
    call.warn(root.file.name() + ": has several images, and this is the first, its group DataSet");

  const ImarisGroup image(root, "DataSetInfo/Image", call);
  const ImarisGroup volume(root, std::string(path_above(paths.front())), call);
  Meaning meaning = read_meaning(padded.state().metadata);
  Selection crop(meaning.axes.size());
  for (int imaris_axis = 0; imaris_axis < 3; ++imaris_axis) {
    const std::size_t axis = crop.size() - 1 - imaris_axis;
    const std::string letter(1, "XYZ"[imaris_axis]);
    const auto stored = static_cast<double>(padded.shape()[axis]);
    const double size =
        volume.number("ImageSize" + letter).value_or(image.number(letter).value_or(stored));
    if (size < 1 || size > stored) {
      fail(ErrorKind::damaged, "{}: states the size {} along {}, but stores {}", root.file.name(),
           size, letter, stored);
    }
    crop[axis] = Slice{0, static_cast<std::int64_t>(size)};
    // The extents are the outer edges of the first and the last voxel.
    const auto low = image.number(fmt::format("ExtMin{}", imaris_axis));
    const auto high = image.number(fmt::format("ExtMax{}", imaris_axis));
    if (!low || !high || *high <= *low) continue;
    const double step = (*high - *low) / size;
    set_step(meaning.axes[axis], step, image.text("Unit").empty() ? "um" : image.text("Unit"));
    meaning.axes[axis].origin = *low + step / 2;
  }
  read_time_step({root, "DataSetInfo/TimeInfo", call}, std::ssize(times), meaning.axes.front());
  for (const std::int64_t channel : channels)
    meaning.channels.push_back(
        read_channel({root, fmt::format("DataSetInfo/Channel {}", channel), call}));
  return view_with_meaning(selected_view(padded, crop), meaning).state().metadata;
}

}  // namespace headrace
