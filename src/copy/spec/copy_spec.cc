#include "copy/spec/copy_spec.h"

#include <nlohmann/json.hpp>

#include "copy/spec/array_metadata.h"
#include "copy/spec/group_documents.h"
#include "copy/spec/layout_fitter.h"
#include "copy/spec/vcf_layout.h"
#include "dataset/array_conversion.h"
#include "dataset/image/pyramid.h"
#include "dataset/ome/ome_conversion.h"
#include "dataset/ome/ome_display.h"
#include "dataset/ome/ome_parent.h"
#include "dataset/ome/ome_version.h"
#include "engine/selected_region.h"
#include "format/new_array.h"
#include "format/node.h"
#include "meaning/conventions.h"
#include "meaning/encoding.h"
#include "node/array_state.h"
#include "node/open.h"
#include "node/stream_files.h"
#include "runtime/settings.h"

namespace headrace::copying {
namespace {

// A spec of up to this size is never refused here. If the limit is too small for any job, the
// planner refuses it later, and names a limit that works.
constexpr std::uint64_t kAlwaysAllowedSpecMemory = 4 * kMiB;

// Returns the destination's format. Throws for options that make no sense for a group or a pyramid.
Format dataset_format(const std::string& source, const std::string& destination,
                      const CopyOptions& options, bool group) {
  const std::string_view what = group ? "a group" : "a pyramid";
  if (options.at) {
    fail(ErrorKind::invalid_argument,
         "{}: {} cannot be copied into an array at an offset. Copy one array instead.", source,
         what);
  }
  if (group && !options.dims.empty()) {
    fail(ErrorKind::invalid_argument,
         "{}: is a group, and dims names the axes of one array. Name one of the arrays in it.",
         source);
  }
  const Format format = choose_format(options.layout.format, destination);
  if (format == Format::npy) {
    fail(ErrorKind::invalid_argument, "{}: a .npy file holds one array, not {}. Use Zarr.",
         destination, what);
  }
  return format;
}

// Runs the hooks on the attributes of every node, and writes NaN and Infinity as the dataset needs.
void finalize_attributes(DatasetModel& dataset, const CopySpecHooks& hooks, Call& call) {
  const auto finalize = [&](const std::string& path, std::string& text, const auto& hook) {
    call.check();
    Json attributes = parse_json(text);
    if (hook) hook(path, attributes);
    if (!dataset.keeps_non_finite()) {
      warn_of_non_finite(attributes, call);
    } else if (holds_non_finite(attributes)) {
      dataset.warnings.add(
          path,
          "has NaN or Infinity in its attributes. They are written as xarray reads "
          "them, which strict readers of JSON refuse.");
    }
    text =
        dump_json(attributes, -1, dataset.keeps_non_finite() ? NonFinite::bare : NonFinite::quoted);
  };
  for (auto& [path, group] : dataset.groups)
    finalize(path, group.attributes, hooks.group_attributes);
  for (auto& [path, array] : dataset.arrays)
    finalize(path, array.attributes, hooks.array_attributes);
}

// Returns the model of an array or of values in memory, and names `dataset` and `spec` after it.
ArrayModel model_of(const CopySource& source, const CopyOptions& options, DatasetModel& dataset,
                    CopySpec& spec) {
  const auto* const array = std::get_if<Array>(&source);
  spec.source_store = array != nullptr ? array->state().store : nullptr;
  spec.source = dataset.source =
      array != nullptr ? spec.source_store->name() : "an array in memory";
  dataset.source_is_array = true;
  return array != nullptr ? ArrayModel(*array, options.select)
                          : ArrayModel(std::get<View>(source), options.select);
}

// Adds the frame metadata of a streamed array to its copy, or warns if `can_keep` is false.
void add_stream_files(const ArrayModel& source, bool can_keep, DatasetModel& dataset,
                      CopySpec& spec, Call& call) {
  const Metadata* const stored = source.stored();
  if (stored == nullptr || stored->locator || stored->view ||
      spec.source_store->traits().needs_metadata_first) {
    return;
  }
  std::vector<SideFile> files = find_stream_files(*spec.source_store, call);
  if (can_keep && source.select.empty()) {
    spec.files = std::move(files);
  } else if (!files.empty()) {
    dataset.warnings.add("", kFrameMetadataLeftOut);
  }
}

// Throws unless the values of `array` can be written into `target` as they are stored.
void check_fits(const ArrayModel& array, const Node& target, const CopyOptions& options,
                const std::string& source) {
  if (!options.dims.empty() || !options.channels.empty()) {
    fail(ErrorKind::invalid_argument,
         "a copy at an offset keeps the destination's dims and channels, so leave them out");
  }
  const Metadata& metadata = target.metadata.value();
  const SelectedRegion region(ArrayRegion(*target.store, metadata), options.at.value_or(Shape()),
                              array.shape);
  require_same_values(array.type(), array.shape, region);
  const auto* const stored = std::get_if<Array>(&array.source);
  if (stored == nullptr) return;
  const Metadata& own = *array.stored();
  ValueEncoding to = encoding_of(metadata, read_meaning(metadata));
  // Where the target names no missing value, its fill value may serve as one.
  if (to.missing.empty()) to.missing.push_back(metadata.fill);
  if (const auto difference = encoding_difference(encoding_of(own, read_meaning(own)), to)) {
    fail(ErrorKind::invalid_argument,
         "{}: {}, so its stored values would mean something else there. To convert them, give the "
         "offset by the name of its axis, as in time=24.",
         source, difference->describe(target.store->name()));
  }
}

}  // namespace

void complete_spec(CopySpec& spec, DatasetModel& dataset, const Layout& layout,
                   const CopySpecHooks& hooks, Call& call) {
  const Settings defaults = settings();
  // A limit that nobody set grows with the job.
  const std::uint64_t limit =
      call.options().memory.value_or(defaults.memory_was_set ? defaults.memory : UINT64_MAX);
  const auto charge = [&](std::uint64_t bytes) {
    spec.memory += bytes;
    if (spec.memory <= std::max<std::uint64_t>(limit, kAlwaysAllowedSpecMemory)) return;
    fail(ErrorKind::memory,
         "{}: the metadata of its {} arrays does not fit the memory limit. Raise it, or copy the "
         "groups in it one by one.",
         dataset.source, dataset.arrays.size());
  };
  // The model is freed when the spec is built, but the process seldom gets that memory back, so it
  // counts too.
  for (const auto& [path, array] : dataset.arrays) {
    charge(2 * sizeof(ArrayModel) + path.size() + array.attributes.size());
  }
  for (const SideFile& file : spec.files) {
    charge(sizeof(SideFile) + file.key.size() + file.version.size());
  }
  finalize_attributes(dataset, hooks, call);
  spec.source = dataset.source;
  spec.axes = dataset.axes;
  spec.guessed_dims = dataset.guessed_dims;
  for (auto& [key, text] : dataset.documents) spec.documents.push_back({key, std::move(text)});
  spec.arrays = build_new_arrays(dataset, layout, hooks, charge, call);
  check_keys(dataset, spec);
  add_documents(dataset, spec, call);
  for (const auto* documents : {&spec.documents, &spec.last_documents}) {
    for (const NewDocument& document : *documents) {
      charge(4 * sizeof(NewDocument) + 2 * (document.key.size() + document.text.size()));
    }
  }
  dataset.warnings.report(dataset.source, call);
}

CopySpec build_copy_spec(const Tree& tree, const std::string& destination,
                         const CopyOptions& options, const CopySpecHooks& hooks, Call& call) {
  DatasetModel dataset = converted_dataset(
      tree, dataset_format(tree.store->name(), destination, options, /*group=*/true), call);
  name_image_channels(options.channels, dataset);
  if (options.pyramid) {
    GroupModel::Role& role = dataset.groups.at("").role;
    if (role == GroupModel::Role::image &&
        is_listed_as_labels(std::get<Group>(tree.nodes.front().node).location(), *tree.store,
                            call)) {
      role = GroupModel::Role::label;
    }
    rebuild_ome_pyramids(*options.pyramid, dataset, call);
  } else {
    warn_on_label_levels(dataset);
  }
  write_ome_version(dataset, options.ome_version, call);
  CopySpec spec = {.source_store = tree.store, .files = tree.files, .memory = tree.memory};
  complete_spec(spec, dataset, options.layout,
                fit_vcf_zarr(dataset, options.layout, hooks, spec, call), call);
  return spec;
}

CopySpec build_copy_spec(const CopySource& source, const std::string& destination,
                         const CopyOptions& options, Call& call) {
  if (const auto* group = std::get_if<Group>(&source)) {
    // This refuses invalid options before the whole tree is listed.
    dataset_format(group->state().store->name(), destination, options, /*group=*/true);
    return build_copy_spec(read_tree(*group, call), destination, options, {}, call);
  }
  CopySpec spec;
  DatasetModel dataset;
  const ArrayModel array = model_of(source, options, dataset, spec);
  dataset.format = dataset_format(dataset.source, destination, options, /*group=*/false);
  add_image(array, "", options, dataset, call);
  add_stream_files(array, dataset.arrays.at("0").shape == array.shape, dataset, spec, call);
  write_ome_version(dataset, options.ome_version, call);
  complete_spec(spec, dataset, options.layout, {}, call);
  return spec;
}

CopySpec build_series_spec(const Array& source, const ChosenImages& chosen,
                           const std::string& destination, const CopyOptions& options, Call& call) {
  CopySpec spec = {.source_store = source.state().store};
  DatasetModel dataset = {.source = spec.source_store->name(), .source_is_array = true};
  dataset.format = dataset_format(dataset.source, destination, options, /*group=*/false);
  add_images(chosen, options, dataset, call);
  write_ome_version(dataset, options.ome_version, call);
  complete_spec(spec, dataset, options.layout, {}, call);
  return spec;
}

CopySpec build_array_spec(const CopySource& source, const Node& destination, bool joins_group,
                          const CopyOptions& options, Call& call) {
  if (!options.ome_version.empty()) {
    fail(ErrorKind::invalid_argument,
         "only an image has a version of OME-Zarr. Add --pyramid, or leave the version out.");
  }
  CopySpec spec;
  DatasetModel dataset;
  const ArrayModel array = model_of(source, options, dataset, spec);
  Metadata metadata;
  if (destination.metadata) {
    check_fits(array, destination, options, dataset.source);
    metadata = *destination.metadata;
  } else {
    dataset.format = choose_format(options.layout.format, destination.store->name());
    add_single_array(array, options, joins_group, dataset, call);
    finalize_attributes(dataset, {}, call);
    const bool holds_files =
        dataset.format != Format::npy && !destination.store->traits().needs_metadata_first;
    add_stream_files(array, holds_files, dataset, spec, call);
    const ArrayModel& model = dataset.arrays.at("");
    const bool is_image = dataset.format != Format::npy && has_times_or_channels(model);
    metadata = modelled_metadata(
        model, dataset,
        is_image ? LayoutFitter(dataset, options.layout).fit("", model) : options.layout, call);
    dataset.warnings.report(dataset.source, call);
  }
  std::visit(
      [&](const auto& values) {
        spec.arrays.push_back({"", values, array.select,
                               std::make_shared<Metadata>(std::move(metadata)),
                               options.at.value_or(Shape())});
      },
      array.source);
  return spec;
}

}  // namespace headrace::copying
