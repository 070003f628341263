// BigDataViewer's HDF5. The volume of a time point and a setup is the dataset "tTTTTT/sSS/0/cells".
// An XML file beside it says what the setups are. Those that differ only in their channel make one
// image.
#include <algorithm>
#include <nlohmann/json.hpp>
#include <numeric>

#include "base/fail.h"
#include "base/strings.h"
#include "format/bdv/bdv_xml.h"
#include "format/image_set.h"
#include "format/open_node.h"
#include "headrace/text.h"
#include "meaning/conventions.h"
#include "meaning/json_members.h"
#include "store/open_store.h"
#include "view/assemble.h"
#include "view/hdf5_pieces.h"

namespace headrace {
namespace {

using Setups = std::vector<std::pair<std::int64_t, BdvSetup>>;

// Returns nothing if there is no such file, or if it is not BigDataViewer's.
std::optional<BdvDescription> read_description(Store& store, const std::string& key, Call& call) {
  const Document document = read_document(store, key, call);
  if (!is_bdv_xml(document.text)) return std::nullopt;
  return with_document_context(store, key, [&] { return parse_bdv_xml(document.text); });
}

bool is_bdv_file(const FileGroup& root) {
  const std::vector<std::int64_t> times = numbered_members(root, "t");
  return !times.empty() && !numbered_members(root, "s").empty() &&
         std::ranges::count(root.members, fmt::format("t{:05}", times.front())) > 0;
}

class BdvFile {
 public:
  BdvFile(std::shared_ptr<const FileGroup> root, Location location,
          const BdvDescription* description, Call& call)
      : root_(std::move(root)), location_(std::move(location)) {
    for (const std::int64_t time : numbered_members(*root_, "t")) {
      const Node node = open(fmt::format("t{:05}", time), call);
      for (const std::int64_t setup : numbered_members(*node.group.value().in_file, "s"))
        times_[setup].push_back(time);
    }
    std::map<std::string, std::size_t> image_of_view;
    for (const auto& [id, times] : times_) {
      BdvSetup setup;
      if (description != nullptr && description->setups.contains(id))
        setup = description->setups.at(id);
      const Node first = open(volume_path(times.front(), id), call);
      setup.view += first.metadata ? format_shape(first.metadata->grid.shape.to_shape()) : "";
      const std::size_t image = image_of_view.try_emplace(setup.view, images_.size()).first->second;
      images_.resize(image_of_view.size());
      images_[image].emplace_back(id, std::move(setup));
    }
    if (images_.empty()) fail(ErrorKind::damaged, "{}: holds no volume", root_->file.name());
  }

  // The first image, with the others in its ImageSet.
  Array open_first(Call& call) const {
    Array first = read_image(0, call);
    if (images_.size() == 1) return first;
    ImageSet set = {.all = ImageSet::Numbers(images_.size()), .opened = 0};
    std::iota(set.all.begin(), set.all.end(), 0);
    set.held = set.all;
    set.read = [*this](const ImageSet::Numbers& numbers, Call& later) {
      ImageSet::Images images;
      for (const std::int64_t number : numbers)
        images.arrays.push_back(
            read_image(static_cast<std::size_t>(number), later).state().metadata);
      return images;
    };
    call.warn(set.omissions.emplace_back(fmt::format(
        "{}: has {} images, and this is the first. Copy it with --series to choose one, "
        "or all.",
        root_->file.name(), images_.size())));
    Metadata metadata = first.state().metadata;
    metadata.image_set = std::make_shared<ImageSet>(std::move(set));
    return array_handle(first.location(), first.state().store, std::move(metadata));
  }

 private:
  static std::string volume_path(std::int64_t time, std::int64_t setup) {
    return fmt::format("t{:05}/s{:02}/0/cells", time, setup);
  }
  Node open(const std::string& path, Call& call) const {
    Node node = open_in_file(root_->file, root_->kind, path, call);
    if (!node.group && !path.ends_with("cells"))
      fail(ErrorKind::damaged, "{}: is not a group", node.store->name());
    return node;
  }

  // Java has no unsigned integers, so the writers store uint16 as int16. Later ones state the type.
  bool is_unsigned(const DataType& stored, std::int64_t setup, Call& call) const {
    const Node group = open(fmt::format("s{:02}", setup), call);
    const std::string stated =
        string_member(parse_json(group.group.value().attributes), "dataType");
    return stored.kind == DataType::Kind::signed_integer &&
           (stated.empty() ? stored.size == 2 : stated.starts_with("uint"));
  }

  Array read_image(std::size_t number, Call& call) const {
    const Setups& setups = images_[number];
    const auto& [first_id, first] = setups.front();
    std::set<std::int64_t> times;
    for (const auto& [id, setup] : setups) times.insert(times_.at(id).begin(), times_.at(id).end());
    std::vector<std::string> paths;
    for (const std::int64_t time : times) {
      for (const auto& [id, setup] : setups) paths.push_back(volume_path(time, id));
    }
    JoinContext context(call);
    Array image = stack_volumes(*root_, location_, std::move(paths), setups.size(), context);
    if (const DataType stored = image.type(); is_unsigned(stored, first_id, call)) {
      image = reencoded_view(image, {stored, {.is_unsigned = true}},
                             {{DataType::Kind::unsigned_integer, stored.size}});
    }
    Meaning meaning = read_meaning(image.state().metadata);
    for (const auto& [id, setup] : setups) meaning.channels.push_back({setup.channel});
    if (std::ranges::count(meaning.channels, Channel()) == std::ssize(setups))
      meaning.channels.clear();
    for (std::size_t at = 0; at < 3 && first.voxel_size; ++at) {
      Axis& axis = meaning.axes[meaning.axes.size() - 1 - at];
      set_step(axis, (*first.voxel_size)[at], first.unit);
      if (first.origin) axis.origin = (*first.origin)[at];
    }
    return view_with_meaning(image, meaning);
  }

  std::shared_ptr<const FileGroup> root_;
  Location location_;
  std::map<std::int64_t, std::vector<std::int64_t>> times_;  // Those that each setup has.
  std::vector<Setups> images_;
};

}  // namespace

std::optional<Metadata> assemble_bdv_hdf5(const Node& node, const Location& location, Call& call) {
  const std::shared_ptr<const FileGroup>& root = node.group.value().in_file;
  if (!is_bdv_file(*root)) return std::nullopt;
  const std::string& key = root->file.key();
  const auto description =
      read_description(*root->file.store(), key.substr(0, key.rfind('.')) + ".xml", call);
  return BdvFile(root, location, description ? &*description : nullptr, call)
      .open_first(call)
      .state()
      .metadata;
}

Array assemble_bdv_xml(const Node& node, const Location& location, Call& call) {
  const PinnedFile& xml = *node.bdv_xml;
  const BdvDescription description =
      read_description(*xml.store(), xml.key(), call).value_or(BdvDescription());
  if (description.format != "bdv.hdf5") {
    fail(ErrorKind::unsupported,
         "{}: describes BigDataViewer's format '{:.40}', and only bdv.hdf5 is read that way. Name "
         "an array in '{:.200}' itself.",
         xml.name(), description.format, description.container);
  }
  // A path that leads out of the folder is from the machine that wrote the dataset.
  std::string path = normalize_member_path(description.container).value_or("");
  if (path.empty() || description.container.find_first_of(":\\") != std::string::npos ||
      description.container.starts_with('/')) {
    path = description.container.substr(description.container.find_last_of("/\\") + 1);
  }
  const auto folder = parent_of(location);
  if (!folder || !is_member_path(path))
    fail(ErrorKind::damaged, "{}: names no HDF5 file", xml.name());
  const Location container = location_below(folder->location, path);
  const Node root = open_node(container, call);
  if (!root.group || !root.group->in_file) {
    fail(ErrorKind::not_found, "{}: is not the HDF5 file that {} needs", root.store->name(),
         xml.name());
  }
  return BdvFile(root.group->in_file, container, &description, call).open_first(call);
}

}  // namespace headrace
