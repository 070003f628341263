#include "copy/label_copy.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "dataset/image/label_image.h"
#include "dataset/ome/ome_conversion.h"
#include "dataset/ome/ome_version.h"
#include "engine/journal/journal_record.h"
#include "format/new_array.h"
#include "format/zarr/ome_attributes.h"
#include "format/zarr/zarr2.h"
#include "format/zarr/zarr3.h"
#include "headrace/detail/labels.h"
#include "node/consolidation.h"
#include "node/open.h"
#include "node/parent_group.h"
#include "store/open_store.h"
#include "store/prefix_store.h"

namespace headrace {
namespace copying {
namespace {

// The release of OME-Zarr in which the image's labels are written.
std::string label_version(const LabelledImage& image) {
  if (image.format == Format::zarr2) return "0.4";
  return ome_release(image.version) == "0.6" ? "0.6" : "0.5";
}

void check_label_options(const LabelledImage& image, const Store& destination,
                         const CopyOptions& options) {
  if (image.label.empty()) {
    fail(ErrorKind::invalid_argument,
         "{}: is the group of all label images of its image. Name one in it, such as {}.",
         destination.name(), destination.name("cells"));
  }
  const std::string version = label_version(image);
  if (choose_format(options.layout.format, destination.name()) != image.format ||
      (!options.ome_version.empty() && options.ome_version != version)) {
    fail(ErrorKind::invalid_argument,
         "{}: a label image must be OME-Zarr {} in {}, like its image. Leave out the format{} and "
         "the "
         "version.",
         destination.name(), version, format_name(image.format),
         image.format == Format::zarr2 ? ", the shards" : "");
  }
}

void add_to_label_list(const LabelledImage& image, Json& attributes) {
  if (!attributes.is_object()) attributes = Json::object();
  if (image.format == Format::zarr3 && !ome_attributes(attributes).contains("labels")) {
    attributes["ome"]["version"] = label_version(image);
  }
  Json& names = ome_attributes(attributes)["labels"];
  if (!names.is_array()) names = Json::array();
  if (std::count(names.begin(), names.end(), Json(image.label)) == 0) names.push_back(image.label);
}

// A "labels" group without a list is not valid, so the group appears together with its first name.
void list_label(const LabelledImage& image, bool sync, Call& call) {
  const Location location = location_below(image.location, "labels");
  const std::shared_ptr<Store> labels = open_store(location);
  // The drafts go to the copy's own staging folder, so that a rerun removes those of a killed one.
  const std::string staging = join_path(image.label, JournalName::for_new_array().staging);
  const auto ensure_group = [&](const std::string& path) {
    const std::string_view below =
        std::string_view(staging).substr(path.empty() ? 0 : path.size() + 1);
    static_cast<void>(write_group(path.empty() ? *labels : *store_below(labels, path), image.format,
                                  "{}",
                                  /*exclusive=*/true, {.staging = below, .durable = sync}, call));
  };
  for (std::string above = parent_path(image.label); !above.empty(); above = parent_path(above)) {
    ensure_group(above);
  }
  const bool zarr2 = image.format == Format::zarr2;
  const char* const key = zarr2 ? kZarr2Attributes : kZarr3Node;
  const auto rewrite = [&](const Document& old) {
    Json document = zarr2 ? Json::object() : Json{{"zarr_format", 3}, {"node_type", "group"}};
    with_document_context(*labels, key, [&] {
      if (old) document = parse_json(old.text);
      if (!document.is_object()) fail(ErrorKind::damaged, "is not a JSON object");
    });
    add_to_label_list(image, zarr2 ? document : document["attributes"]);
    return document_text(document, NonFinite::bare);
  };
  update_document(*labels, key, rewrite, {.staging = staging, .durable = sync}, call);
  if (zarr2) ensure_group("");
  refresh_consolidated(location_below(location, image.label), image.format, sync, call,
                       Refresh::with_members);
  refresh_consolidated(location, image.format, sync, call, Refresh::group);
}

}  // namespace

std::optional<CopySpec> describe_label(const CopySource& source, const Location& destination,
                                       const CopyOptions& options, Call& call) {
  const bool is_declared = options.pyramid && options.pyramid->labels;
  const auto image = find_labelled_image(destination, /*nested=*/is_declared, call);
  const auto* const group = std::get_if<Group>(&source);
  if (!image || (image->label.empty() && group != nullptr && !is_declared)) return std::nullopt;
  refuse_unfinished_pyramid_above(destination, call);
  check_label_options(*image, *open_store(destination), options);

  CopySpec spec;
  DatasetModel dataset = {
      .source = "an array in memory", .source_is_array = true, .format = image->format};
  if (group != nullptr) {
    const Tree tree = read_tree(*group, call);
    spec = {.source_store = tree.store, .files = tree.files, .memory = tree.memory};
    dataset = make_dataset_model(tree, image->format);
    convert_ome(dataset, call);
    convert_to_label_image(*image, options, dataset, call);
  } else if (const auto* array = std::get_if<Array>(&source)) {
    spec.source_store = array->state().store;
    dataset.source = spec.source_store->name();
    add_label_image({*array, options.select}, *image, options, dataset, call);
  } else {
    add_label_image({std::get<View>(source), options.select}, *image, options, dataset, call);
  }
  write_ome_version(dataset, label_version(*image), call);
  complete_spec(spec, dataset, options.layout, {}, call);
  spec.after_publish = [image](bool sync, Call& last) { list_label(*image, sync, last); };
  return spec;
}

}  // namespace copying

bool joins_image(const Location& destination, bool labels, const RunOptions& run) {
  Call call(run);
  return find_labelled_image(destination, /*nested=*/labels, call).has_value();
}

}  // namespace headrace
