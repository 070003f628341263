#include "dataset/image/image_series.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/strings.h"
#include "dataset/image/pyramid.h"
#include "format/image_set.h"
#include "format/zarr/ome_attributes.h"
#include "headrace/detail/copy_source.h"
#include "node/array_state.h"
#include "node/open.h"
#include "store/read_only_store.h"

namespace headrace {
namespace {

// Gives one image of a source a name and an identity of its own.
class ImageStore final : public EmptyStore {
 public:
  ImageStore(std::shared_ptr<Store> source, std::int64_t number)
      : source_(std::move(source)), path_(fmt::format("/{}", number)) {}

  bool remote() const override { return source_->remote(); }
  std::size_t read_memory() const override { return source_->read_memory(); }
  std::string name(std::string_view key) const override {
    return fmt::format("{}{}{}{}", source_->name(), path_, key.empty() ? "" : ", chunk ", key);
  }
  std::string identity() const override { return source_->identity() + path_; }
  bool for_each_source(FunctionRef<void(const Location&)> visit) const override {
    return source_->for_each_source(visit);
  }

 private:
  std::shared_ptr<Store> source_;
  std::string path_;
};

bool asks_for_all_images(const CopyOptions& options) {
  return lowercase(trim(options.series)) == "all";
}

std::optional<std::int64_t> image_number(const CopyOptions& options) {
  if (options.series.empty() || asks_for_all_images(options)) return std::nullopt;
  const std::optional<std::int64_t> number = parse_integer(trim(options.series));
  if (!number) {
    fail(ErrorKind::invalid_argument, "the series is 'all' or the number of an image, not '{:.40}'",
         options.series);
  }
  return number;
}

const ImageSet& image_set_of(const Array& array) {
  static const ImageSet kOnlyItself = {.all = {0}, .held = {0}, .opened = 0};
  const std::shared_ptr<const ImageSet>& set = array.state().metadata.image_set;
  return set ? *set : kOnlyItself;
}

ChosenImages read_images(const Array& array, const ImageSet& set, const ImageSet::Numbers& numbers,
                         Call& call) {
  if (numbers.size() == 1 && numbers.front() == set.opened) {
    // What a source of one image omits is something other than images.
    if (set.all.size() == 1) warn_of_other_images(array, call);
    return {{array}};
  }
  ImageSet::Images read = set.read(numbers, call);
  ChosenImages chosen = {.ome_xml = std::move(read.ome_xml)};
  const Array::State& source = array.state();
  for (std::size_t at = 0; at < numbers.size(); ++at) {
    const std::int64_t number = numbers[at];
    Metadata& metadata = read.arrays[at];
    metadata.keys = source.metadata.keys;
    // Choosing this image again gives itself.
    metadata.image_set =
        std::make_shared<ImageSet>(ImageSet{.all = {number}, .held = {number}, .opened = number});
    chosen.images.emplace_back(std::make_shared<Array::State>(Array::State{
        source.location, Array::Mode::read,
        set.all.size() == 1 ? source.store : std::make_shared<ImageStore>(source.store, number),
        std::move(metadata)}));
  }
  return chosen;
}

ChosenImages read_image(const Array& array, std::int64_t number, Call& call) {
  const ImageSet& set = image_set_of(array);
  if (!std::ranges::binary_search(set.all, number)) {
    fail(ErrorKind::not_found, "{}: has no image {}. It has {}, numbered {}{}.",
         array.state().store->name(), number, counted(set.all.size(), "image"), set.all.front(),
         set.all.size() > 1 ? fmt::format(" to {}", set.all.back()) : "");
  }
  return read_images(array, set, {number}, call);
}

}  // namespace

ChosenImages choose_images(const CopySource& source, const CopyOptions& options, Call& call) {
  if (!std::holds_alternative<Array>(source)) {
    if (!image_number(options)) return {};
    fail(ErrorKind::invalid_argument,
         "only a file or folder of images has a series to choose. To copy one image of a group, "
         "add its "
         "path to the source.");
  }
  const Array& array = std::get<Array>(source);
  const ImageSet& set = image_set_of(array);
  const std::string name = array.state().store->name();
  if (!set.refusal.empty() && options.dims.empty() && (options.pyramid || set.refuses_any_copy)) {
    fail(ErrorKind::unsupported, "{}", set.refusal);
  }
  if (const auto number = image_number(options)) return read_image(array, *number, call);
  const bool all = asks_for_all_images(options);
  // A name for each axis of the opened array overrides what the names of a folder's files say.
  const bool named_as_opened = !set.opened && options.dims.size() == array.shape().size();
  if (!all && (!options.pyramid || named_as_opened)) {
    warn_of_other_images(array, call);
    return {{array}};
  }
  if (!all && set.held.size() < set.all.size()) {
    call.warn(fmt::format(
        "{}: holds {} of the {} images of its dataset. To copy all of them, add --series all.",
        name, set.held.size(), set.all.size()));
  }
  ChosenImages chosen = read_images(array, set, all ? set.all : set.held, call);
  const auto has_other_shape = [&](const Array& image) { return image.shape() != array.shape(); };
  if (!options.select.empty() && std::ranges::any_of(chosen.images, has_other_shape)) {
    fail(ErrorKind::invalid_argument,
         "{}: a selection does not apply to its images, which have other shapes than it opens "
         "with. Choose one image to select from, as with --series {}.",
         name, set.held.front());
  }
  return chosen;
}

void warn_of_other_images(const Array& array, Call& call) {
  for (const std::string& omission : image_set_of(array).omissions) call.warn(omission);
}

void add_images(const ChosenImages& chosen, const CopyOptions& options, DatasetModel& dataset,
                Call& call) {
  Json paths = Json::array();
  std::string axes;
  for (const Array& image : chosen.images) {
    call.check();
    const std::string path = std::to_string(paths.size());
    add_image({image, options.select}, path, options, dataset, call);
    if (paths.empty()) axes = dataset.axes;
    paths.push_back(path);
  }
  dataset.axes = axes;
  const auto attributes = [&](const char* key, const Json& value) {
    return attributes_text(new_ome_attributes(key, value, dataset.format == Format::zarr3));
  };
  dataset.groups[""].attributes = attributes("bioformats2raw.layout", 3);
  dataset.groups["OME"].attributes = attributes("series", paths);
  if (!chosen.ome_xml.empty()) dataset.documents["OME/METADATA.ome.xml"] = chosen.ome_xml;
}

ArrayOrGroup numbered_image(ArrayOrGroup node, const std::string& series, Call& call) {
  const std::optional<std::int64_t> number = image_number({.series = series});
  const Array* const array = std::get_if<Array>(&node);
  // A source that cannot be arranged is left for the copy to refuse.
  if (array == nullptr || !number || !image_set_of(*array).refusal.empty()) return node;
  return read_image(*array, *number, call).images.front();
}

ArrayOrGroup open_source(const Location& location, const std::string& series,
                         const RunOptions& run) {
  std::vector<std::pair<LogLevel, std::string>> messages;
  RunOptions held_back = run;
  held_back.log = [&](LogLevel level, const std::string& text) {
    messages.emplace_back(level, text);
  };
  ArrayOrGroup node = open_any(location, Array::Mode::read, held_back);
  const Array* const array = std::get_if<Array>(&node);
  Call call(run);
  for (const auto& [level, text] : messages) {
    if (array == nullptr || std::ranges::count(image_set_of(*array).omissions, text) == 0) {
      call.log(level, text);
    }
  }
  return numbered_image(std::move(node), series, call);
}

}  // namespace headrace
