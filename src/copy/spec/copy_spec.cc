#include "copy/spec/copy_spec.h"

#include <nlohmann/json.hpp>

#include "copy/spec/array_metadata.h"
#include "copy/spec/group_documents.h"
#include "format/new_array.h"
#include "format/node.h"
#include "meaning/lone_level.h"
#include "meaning/ome.h"
#include "meaning/pyramids.h"
#include "meaning/variables.h"
#include "node/array_state.h"
#include "node/open.h"
#include "runtime/settings.h"

namespace headrace {
namespace {

Format dataset_format(const std::string& source, const std::string& destination,
                      const CopyOptions& options, bool group) {
  const std::string_view what = group ? "a group" : "a pyramid";
  if (options.at) {
    fail(ErrorKind::invalid_argument,
         "{}: {} cannot be copied into an array at an offset. Copy one array instead.", source,
         what);
  }
  if (group && !options.select.empty()) {
    fail(ErrorKind::invalid_argument,
         "{}: is a group, and only an array has parts to select. Name one of the arrays in it.",
         source);
  }
  const Format format = choose_format(options.layout.format, destination);
  if (format == Format::npy) {
    fail(ErrorKind::invalid_argument, "{}: a .npy file holds one array, not {}. Use Zarr.",
         destination, what);
  }
  return format;
}

void settle_attributes(DatasetModel& dataset, const DesignHooks& hooks, Call& call) {
  const auto settle = [&](const std::string& path, std::string& text, const auto& hook) {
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
  for (auto& [path, group] : dataset.groups) settle(path, group.attributes, hooks.group_attributes);
  for (auto& [path, array] : dataset.arrays) settle(path, array.attributes, hooks.array_attributes);
}

void complete_spec(CopySpec& spec, DatasetModel& dataset, const Layout& layout,
                   const DesignHooks& hooks, Call& call) {
  const Settings defaults = settings();
  // A limit that nobody set grows with the job.
  const std::uint64_t limit =
      call.options().memory.value_or(defaults.memory_was_set ? defaults.memory : UINT64_MAX);
  const auto charge = [&](std::uint64_t bytes) {
    spec.memory += bytes;
    // A limit that is too small for any job is refused later, with the one that would do.
    if (spec.memory <= std::max<std::uint64_t>(limit, 4 * kMiB)) return;
    fail(ErrorKind::memory,
         "{}: the metadata of its {} arrays does not fit the memory limit. Raise it, or copy the "
         "groups in it one by one.",
         dataset.source, dataset.arrays.size());
  };
  // The dataset model ends with this call, but the process seldom gets its memory back.
  for (const auto& [path, array] : dataset.arrays) {
    charge(2 * sizeof(ArrayModel) + path.size() + array.attributes.size());
  }
  for (const SideFile& file : spec.files) {
    charge(sizeof(SideFile) + file.key.size() + file.version.size());
  }
  settle_attributes(dataset, hooks, call);
  spec.source = dataset.source;
  spec.arrays = design_arrays(dataset, layout, hooks, charge, call);
  check_keys(dataset, spec);
  add_documents(dataset, spec, call);
  for (const auto* documents : {&spec.documents, &spec.last_documents}) {
    for (const NewDocument& document : *documents) {
      charge(4 * sizeof(NewDocument) + 2 * (document.key.size() + document.text.size()));
    }
  }
  dataset.warnings.tell(dataset.source, call);
}

}  // namespace

CopySpec design_copy(const Tree& tree, const std::string& destination, const CopyOptions& options,
                     const DesignHooks& hooks, Call& call) {
  DatasetModel dataset =
      model_dataset(tree, dataset_format(tree.store->name(), destination, options, true));
  convert_ome(dataset, call);
  convert_variables(tree, dataset, call);
  if (options.pyramid) {
    GroupModel::Role& role = dataset.groups.at("").role;
    if (role == GroupModel::Role::image &&
        is_listed_as_labels(std::get<Group>(tree.nodes.front().node).location(), *tree.store,
                            call)) {
      role = GroupModel::Role::label;
    }
    rebuild_pyramids(*options.pyramid, dataset, call);
  } else {
    warn_on_label_levels(dataset);
  }
  CopySpec spec = {.source_store = tree.store, .files = tree.files, .memory = tree.memory};
  complete_spec(spec, dataset, options.layout, hooks, call);
  return spec;
}

CopySpec design_copy(const CopySource& source, const std::string& destination,
                     const CopyOptions& options, Call& call) {
  if (const auto* group = std::get_if<Group>(&source)) {
    // What cannot work is refused before the whole tree is read.
    dataset_format(group->state().store->name(), destination, options, true);
    return design_copy(read_tree(*group, call), destination, options, {}, call);
  }
  const auto* const array = std::get_if<Array>(&source);
  CopySpec spec = {.source_store = array != nullptr ? array->state().store : nullptr};
  DatasetModel dataset = {
      .source = array != nullptr ? array->state().store->name() : "an array in memory",
      .source_is_array = true};
  dataset.format = dataset_format(dataset.source, destination, options, false);
  add_plain_pyramid(array != nullptr ? ArrayModel(*array, options.select)
                                     : ArrayModel(std::get<View>(source), options.select),
                    options.pyramid.value_or(Pyramid()), dataset, call);
  complete_spec(spec, dataset, options.layout, {}, call);
  return spec;
}

}  // namespace headrace
