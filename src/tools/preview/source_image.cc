#include "tools/preview/source_image.h"

#include <charconv>
#include <nlohmann/json.hpp>

#include "base/json.h"
#include "base/strings.h"
#include "dataset/ome/ome_meaning.h"
#include "dataset/ome/ome_multiscales.h"
#include "format/group_metadata.h"
#include "kernel/halve.h"
#include "node/open.h"

namespace headrace::previewing {
namespace {

// Bounds the search of a wide hierarchy, or of one whose metadata leads in a circle.
constexpr int kMaxGroupsSearched = 32;

// Metadata is often imperfect, so whatever is absent or of another type counts as null.
const Json& field(const Json& object, std::string_view key) {
  static const Json null;
  const Json* found = find_member(object, key);
  return found != nullptr ? *found : null;
}

const Json& list_field(const Json& object, std::string_view key) {
  const Json& found = field(object, key);
  return found.is_array() ? found : field(Json(), key);
}

// Returns `value` if it is a string, or its string member `key` if it is an object, or else "".
std::string text_of(const Json& value, std::string_view key) {
  const Json& text = value.is_object() ? field(value, key) : value;
  return text.is_string() ? text.get<std::string>() : "";
}

// Parses "RRGGBB". Black counts as no colour, since it would hide the channel.
std::optional<Colour> parse_colour(std::string_view text) {
  std::uint32_t bits = 0;
  if (text.size() < 6 ||
      std::from_chars(text.data(), text.data() + 6, bits, 16).ptr != text.data() + 6 || bits == 0) {
    return std::nullopt;
  }
  return Colour{static_cast<std::uint8_t>(bits >> 16), static_cast<std::uint8_t>(bits >> 8),
                static_cast<std::uint8_t>(bits)};
}

bool is_drawable(const Array& array) { return can_halve(array.type()); }

// What `meaning` states replaces what the image has.
void add_meaning(const Meaning& meaning, SourceImage& image) {
  for (std::size_t at = 0; at < meaning.axes.size(); ++at) {
    if (meaning.axes[at].name.empty()) continue;
    image.axes[at] = meaning.axes[at];
    image.axes[at].name = lowercase(meaning.axes[at].name);
  }
  if (!meaning.channels.empty()) image.channels.clear();
  for (const Channel& channel : meaning.channels) {
    image.channels.push_back({parse_colour(channel.color)});
  }
  image.labels |= meaning.categories;
}

SourceImage image_from_array(const Array& array, const std::string& path) {
  SourceImage image = {array, path, AxisList(array.shape().size())};
  const DimensionNames dims = array.dims();
  for (std::size_t axis = 0; axis < dims.size(); ++axis) {
    image.axes[axis].name = lowercase(dims[axis].value_or(""));
    image.axes[axis].type = axis_type_of(image.axes[axis].name);
  }
  const Json attributes = parse_json(array.attributes());
  for (const char* key : {"missing_value", "_FillValue"}) {
    if (const Json& value = field(attributes, key); value.is_number()) {
      image.missing = value.get<double>();
    }
  }
  // Recognises a level of a label image that is opened by itself, by its path labels/NAME/LEVEL.
  const auto names = split(array.location().url, '/');
  image.labels = names.size() >= 3 && names[names.size() - 3] == "labels" &&
                 parse_integer(names.back()).has_value();
  return image;
}

// Searches a hierarchy depth first. In each group it tries the group's own OME-Zarr image, then the
// members that its OME-Zarr metadata lists, and then all members.
class ImageSearch {
 public:
  explicit ImageSearch(Call& call) : call_(call) {}

  std::optional<SourceImage> search(const ArrayOrGroup& node, const std::string& path) {
    if (const auto* array = std::get_if<Array>(&node)) return image_from_array(*array, path);
    if (++searched_ > kMaxGroupsSearched) return std::nullopt;
    const auto& group = std::get<Group>(node);
    const Json attributes = parse_json(group.attributes());
    const Json& ome = ome_attributes(attributes);
    if (auto image = from_multiscales(group, attributes, path)) return image;

    std::vector<std::string> listed;
    for (const Json* list :
         {&list_field(field(ome, "plate"), "wells"), &list_field(field(ome, "well"), "images"),
          &list_field(ome, "labels")}) {
      for (const Json& entry : *list) listed.push_back(text_of(entry, "path"));
    }
    if (!field(ome, "bioformats2raw.layout").is_null()) listed.emplace_back("0");
    if (listed.size() > kMaxGroupsSearched) listed.resize(kMaxGroupsSearched);
    for (const std::string& name : listed) {
      const auto member = try_open(group, name);
      if (auto found = member ? search(*member, join_path(path, name)) : std::nullopt) return found;
    }
    return search_members(group, path);
  }

 private:
  std::optional<ArrayOrGroup> try_open(const Group& group, const std::string& path) {
    try {
      if (!path.empty()) return open_member(group, path, call_);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::not_found && error.kind() != ErrorKind::invalid_argument)
        throw;
    }
    return std::nullopt;
  }

  std::optional<SourceImage> from_multiscales(const Group& group, const Json& attributes,
                                              const std::string& path) {
    const Json& ome = ome_attributes(attributes);
    const Json& multiscales = list_field(ome, "multiscales");
    if (multiscales.empty() || list_field(multiscales[0], "datasets").empty()) return std::nullopt;
    const std::vector<std::string> levels = level_paths(multiscales[0], "");
    const auto full = levels.empty() ? std::nullopt : try_open(group, levels[0]);
    if (!full || !std::holds_alternative<Array>(*full)) return std::nullopt;

    SourceImage image = image_from_array(std::get<Array>(*full), join_path(path, levels[0]));
    if (const auto level = read_ome_level(attributes, levels[0], image.array.shape())) {
      add_meaning(*level, image);
    }
    image.group = group;
    image.group_path = path;
    image.coarser_levels.assign(levels.begin() + 1, levels.end());
    // Which channels are switched on is a setting of the display, and no part of their meaning.
    const Json& shown = list_field(field(ome, "omero"), "channels");
    for (std::size_t at = 0; at < std::min(shown.size(), image.channels.size()); ++at) {
      image.channels[at].active = field(shown[at], "active") != false;
    }
    return image;
  }

  // Prefers the largest array with two or more axes longer than one, then an image in a subgroup,
  // and then the longest one-dimensional array.
  std::optional<SourceImage> search_members(const Group& group, const std::string& path) {
    RunOptions run = call_.options();
    run.trace.reset();
    const auto members = group.members(1, run, [&](const std::string& name, const Error& error) {
      call_.log(LogLevel::info, fmt::format("{} is skipped: {}", name, error.what()));
    });
    const Group::Member* best = nullptr;
    std::pair<bool, std::int64_t> best_score = {false, 0};
    for (const Group::Member& member : members) {
      const auto* array = std::get_if<Array>(&member.node);
      if (array == nullptr || !is_drawable(*array)) continue;
      const Dims shape(array->shape());
      const auto long_axes = std::ranges::count_if(shape, [](auto extent) { return extent > 1; });
      const std::pair score = {long_axes >= 2, shape.product()};
      if (score.second > 0 && score > best_score) {
        best = &member;
        best_score = score;
      }
    }
    for (const Group::Member& member : members) {
      if (best_score.first || !std::holds_alternative<Group>(member.node)) continue;
      if (auto found = search(member.node, join_path(path, member.path))) return found;
    }
    return best != nullptr ? search(best->node, join_path(path, best->path)) : std::nullopt;
  }

  Call& call_;
  int searched_ = 0;
};

}  // namespace

SourceImage find_source_image(const ArrayOrGroup& source, Call& call) {
  auto image = ImageSearch(call).search(source, "");
  if (!image) {
    fail(ErrorKind::unsupported,
         "{}: no image or array of numbers was found in this group. Name one within it.",
         std::get<Group>(source).state().store->name());
  }
  if (!is_drawable(image->array)) {
    fail(ErrorKind::unsupported,
         "{}: holds {} values, and only booleans, integers and floats can be drawn",
         image->array.state().store->name(), image->array.type().name());
  }
  image->labels &= image->array.type().kind != DataType::Kind::floating;
  return std::move(*image);
}

}  // namespace headrace::previewing
