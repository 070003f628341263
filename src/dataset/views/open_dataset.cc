#include "dataset/views/open_dataset.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "base/strings.h"
#include "dataset/ome/ome_conversion.h"
#include "dataset/ome/ome_meaning.h"
#include "dataset/ome/ome_multiscales.h"
#include "dataset/ome/ome_version.h"
#include "dataset/vcf_region_index.h"
#include "dataset/views/array_views.h"
#include "dataset/views/image_metadata.h"
#include "dataset/views/member_filter.h"
#include "format/zarr/ome_attributes.h"
#include "meaning/conventions.h"
#include "meaning/json_members.h"
#include "node/group_view.h"
#include "node/stream_files.h"

namespace headrace {
namespace {

bool is_zarr(Format format) { return format == Format::zarr2 || format == Format::zarr3; }

Group with_group_attributes(const Group& group, const std::string& attributes) {
  auto state = std::make_shared<Group::State>(group.state());
  state->metadata.attributes = attributes;
  return Group(std::move(state));
}

// AnnData lists the columns of a table, and OME-Zarr the wells of a plate and the images of a well.
void unlist_absent_members(const std::set<std::string>& members, DatasetModel& model) {
  for (auto& [path, group] : model.groups) {
    const auto is_absent = [&, &above = path](const Json& entry) {
      const std::string name =
          entry.is_string() ? entry.get<std::string>() : string_member(entry, "path");
      return !name.empty() && !members.contains(member_path(above, name));
    };
    Json attributes = parse_json(group.attributes);
    std::size_t erased = 0;
    for (const char* list : {"/column-order", "/plate/wells", "/well/images", "/ome/plate/wells",
                             "/ome/well/images"}) {
      const Json::json_pointer pointer(list);
      if (attributes.contains(pointer) && attributes[pointer].is_array())
        erased += std::erase_if(attributes[pointer].get_ref<Json::array_t&>(), is_absent);
    }
    if (erased > 0) group.attributes = attributes_text(attributes);
  }
}

// Returns the level with the meaning that its image gives it.
Array level_in_context(const Variable& level) {
  Meaning meaning = read_meaning(level.array.state().metadata);
  merge_level(level.meaning, meaning);
  return with_context(level.array,
                      [meaning](bool, WarningSet&, Call&) { return MeaningInContext{meaning}; });
}

}  // namespace

std::optional<int> Variable::axis(const std::string& name) const {
  const auto found = std::ranges::find(meaning.axes, name, &Axis::name);
  if (found != meaning.axes.end()) return static_cast<int>(found - meaning.axes.begin());
  return parse_integer(name) ? find_axis(meaning.axes, name) : std::nullopt;
}

Array with_attributes(const Array& array, FunctionRef<void(Json&)> change) {
  auto state = std::make_shared<Array::State>(array.state());
  Json attributes = parse_json(state->metadata.attributes);
  change(attributes);
  state->metadata.attributes = attributes_text(attributes);
  return Array(std::move(state));
}

OpenDataset::OpenDataset(const Group& group, const MemberFilter& filter, Detail detail, Call& call)
    : listing_(list_whole_tree(
          group, {.thorough = detail == Detail::all, .every_file = detail == Detail::all}, call)) {
  apply_filter(filter, listing_, call);
  Tree tree = {.store = group.state().store};
  for (const ListedMember& member : listing_.nodes) {
    if (member.node) tree.nodes.push_back({member.path, *member.node});
  }
  model_ = make_dataset_model(tree, group.state().metadata.format);
  if (is_zarr(model_.format)) convert_ome(model_, call);
  for (const auto& [path, array] : model_.arrays) {
    Variable own = {std::get<Array>(array.source), read_meaning(*array.stored())};
    if (std::ranges::count(own.meaning.axes, "", &Axis::name) == 0 &&
        array.role == ArrayModel::Role::other)
      merge_variable_fill(*array.stored(), own.meaning);
    variables.emplace(path, std::move(own));
  }
  read_images();
  read_coordinates();
  // These are of members that the filter leaves out, or else a copy of the view gives them again.
  model_.warnings = {};
}

void OpenDataset::read_images() {
  std::map<std::string, std::string> full_resolutions;  // By the path of their image.
  for (const auto& [path, group] : model_.groups) {
    if (group.role == GroupModel::Role::other) continue;
    const Json attributes = parse_json(group.attributes);
    const std::string image = image_of_label(model_, path).value_or(path);
    for (const Json& entry : ome_attributes(attributes)["multiscales"]) {
      for (const std::string& relative : level_paths(entry, "")) {
        const auto found = variables.find(member_path(path, relative));
        if (found == variables.end() || found->second.is_of_image()) continue;
        Variable& own = found->second;
        const std::optional<Meaning> level =
            read_ome_level(attributes, relative, own.array.shape());
        if (!level) continue;
        merge_level(*level, own.meaning);
        own.meaning.axes = level->axes;
        if (const auto channels = channel_axis(own.meaning.axes))
          own.meaning.axes[*channels].step.reset();
        own.role =
            group.role == GroupModel::Role::label ? Variable::Role::label : Variable::Role::level;
        own.full_resolution = full_resolutions.try_emplace(image, found->first).first->second;
      }
    }
  }
}

void OpenDataset::read_coordinates() {
  const auto exists = [&](const std::string& path) { return variables.contains(path); };
  const auto mark = [&](const std::string& owner, const Json& attributes) {
    for (const std::string& path : referenced_arrays(owner, attributes, exists)) {
      Variable& own = variables.at(path);
      if (own.role == Variable::Role::data) own.role = Variable::Role::coordinate;
    }
  };
  for (const auto& [path, group] : model_.groups)
    mark(member_path(path, "any"), parse_json(group.attributes));
  for (auto& [path, own] : variables) {
    const Json attributes = parse_json(own.array.state().metadata.attributes);
    mark(path, attributes);
    const AxisList& axes = own.meaning.axes;
    if (!own.is_of_image() && axes.size() == 1 && axes.front().name == base_name(path))
      own.role = Variable::Role::index;
    for (const char* key : {"bounds", "climatology"}) {
      const auto bounds =
          variables.find(member_path(parent_path(path), string_member(attributes, key)));
      if (bounds == variables.end()) continue;
      Packing& packing = bounds->second.meaning.packing;
      if (packing.units.empty()) packing.units = own.meaning.packing.units;
      if (packing.calendar.empty()) packing.calendar = own.meaning.packing.calendar;
    }
  }
}

void OpenDataset::require_readable() const {
  for (const ListedMember& member : listing_.nodes) {
    if (member.fault) throw Error(*member.fault);
  }
}

void OpenDataset::require_independent_arrays() const {
  if (!parse_json(model_.groups.at("").attributes).contains("encoding-type")) return;
  fail(ErrorKind::unsupported,
       "{}: is AnnData, whose arrays cannot be selected from, cast or joined one by one. Name one "
       "of "
       "them.",
       name());
}

const Variable* OpenDataset::main_variable() const {
  const Variable* largest = nullptr;
  const auto size_of = [](const Variable& own) {
    return std::pair(!own.is_coordinate(), Dims(own.array.shape()).product());
  };
  for (const auto& [path, own] : variables) {
    if (own.is_of_image()) return &variables.at(own.full_resolution);
    if (largest == nullptr || size_of(own) > size_of(*largest)) largest = &own;
  }
  return largest;
}

std::optional<std::string> OpenDataset::find_axis_name(const std::string& given) const {
  std::optional<std::string> found;
  for (const auto& [path, own] : variables) {
    for (const Axis& axis : own.meaning.axes) {
      if (axis.name == given) return given;
      if (lowercase(axis.name) == lowercase(given)) found = axis.name;
    }
  }
  const Variable* const main = main_variable();
  if (found || main == nullptr) return found;
  const std::optional<int> axis = find_axis(main->meaning.axes, given);
  if (!axis) return std::nullopt;
  const std::string& name = main->meaning.axes[*axis].name;
  return name.empty() ? given : name;
}

std::string OpenDataset::require_axis_name(const std::string& given) const {
  if (const auto found = find_axis_name(given)) return *found;
  std::vector<std::string> known;
  for (const auto& [path, own] : variables) {
    for (const Axis& axis : own.meaning.axes) {
      if (!axis.name.empty() && std::ranges::count(known, axis.name) == 0)
        known.push_back(axis.name);
    }
  }
  refuse_axis(name(), given, known);
}

bool OpenDataset::is_derived(const std::string& path) const {
  return base_name(path) == kRegionIndexName &&
         is_vcf_zarr(model_.groups.at(parent_path(path)).attributes);
}

// Mends or removes what describes the arrays as they were.
void OpenDataset::update_derived(const std::set<std::string>& changed_axes, Call& call) {
  const auto is_cast = [&](const auto& entry) {
    return entry.second.array.type() != model_.arrays.at(entry.first).stored()->type;
  };
  if (changed_axes.empty() && std::ranges::none_of(variables, is_cast)) return;
  const auto is_ome_xml = [](const SideFile& file) { return file.key.ends_with(".ome.xml"); };
  if (std::erase_if(listing_.files, is_ome_xml) > 0)
    model_.warnings.add("", "its OME-XML describes the images as they were, so it is left out");
  if (!changed_axes.empty()) {
    std::erase_if(listing_.files,
                  [](const SideFile& file) { return is_acquisition_key(file.key); });
    const auto is_metadata = [](const SideFile& file) { return is_frame_metadata_key(file.key); };
    if (std::erase_if(listing_.files, is_metadata) > 0)
      model_.warnings.add("", kFrameMetadataLeftOut);
  }
  if (std::ranges::any_of(changed_axes,
                          [](const std::string& axis) { return axis_type_of(axis) == "time"; })) {
    std::string& text = model_.groups.at("").attributes;
    Json attributes = parse_json(text);
    if (attributes.erase("time_coverage_start") + attributes.erase("time_coverage_end") +
            attributes.erase("time_coverage_duration") >
        0)
      text = attributes_text(attributes);
  }
  const auto is_spatial = [](const std::string& axis) { return axis_type_of(axis) == "space"; };
  for (auto& [path, own] : variables) {
    // rioxarray would prefer this to the coordinates.
    if (own.role == Variable::Role::coordinate && std::ranges::any_of(changed_axes, is_spatial))
      own.array =
          with_attributes(own.array, [](Json& attributes) { attributes.erase("GeoTransform"); });
  }
  for (const auto& [group, model] : model_.groups) {
    const std::string index = member_path(group, kRegionIndexName);
    if (!changed_axes.contains("variants") || !variables.contains(index) || !is_derived(index))
      continue;
    VcfArrays arrays;
    for (const auto& [path, own] : variables) {
      if (parent_path(path) == group) arrays.emplace(base_name(path), own.array);
    }
    const std::int64_t length = variants_chunk_length(arrays);
    if (length == 0 || !can_index_regions(arrays)) {
      variables.erase(index);
      model_.warnings.add(index, "describes other variants, so it is left out");
    } else if (const auto updated = updated_region_index(arrays, length, call)) {
      variables.at(index).array = *updated;
    }
  }
}

Group OpenDataset::to_view(const std::string& name, const std::set<std::string>& changed_axes,
                           Call& call) && {
  update_derived(changed_axes, call);
  std::erase_if(listing_.nodes, [&](const ListedMember& member) {
    return model_.arrays.contains(member.path) && !variables.contains(member.path);
  });
  std::set<std::string> paths;
  for (const ListedMember& member : listing_.nodes) paths.insert(member.path);
  unlist_absent_members(paths, model_);
  if (is_zarr(model_.format)) {
    update_image_metadata(variables, paths, model_);
    write_ome_version(model_, "", call);
  }
  for (ListedMember& member : listing_.nodes) {
    if (const auto found = variables.find(member.path); found != variables.end()) {
      const Variable& own = found->second;
      member.node = own.is_of_image() ? level_in_context(own) : own.array;
    } else if (member.node) {
      member.node = with_group_attributes(std::get<Group>(*member.node),
                                          model_.groups.at(member.path).attributes);
    }
  }
  model_.warnings.report(name, call);
  return group_view(std::move(listing_), name);
}

}  // namespace headrace
