#include "dataset/ome/ome_conversion.h"

#include <algorithm>
#include <array>
#include <map>
#include <nlohmann/json.hpp>

#include "base/strings.h"
#include "dataset/ome/ome_coordinate_systems.h"
#include "dataset/ome/ome_multiscales.h"
#include "format/zarr/zarr_json.h"

namespace headrace {
namespace {

bool holds_list(const Json& object, std::string_view key) {
  return list_member(object, key) != nullptr;
}

// Warns of each entry of `list` that is not a group below `group`. An entry is a path, or an object
// with a "path".
void warn_on_absent(const Json* list, const std::string& group, std::string_view what,
                    DatasetModel& dataset) {
  if (list == nullptr) return;
  for (const Json& entry : *list) {
    const Json* const name = entry.is_string() ? &entry : find_member(entry, "path");
    if (name == nullptr || !name->is_string()) {
      dataset.warnings.add(group, fmt::format("lists {} without a path", what));
      continue;
    }
    const std::string path = member_path(group, name->get_ref<const std::string&>());
    if (dataset.groups.contains(path)) continue;
    dataset.warnings.add(path, fmt::format("is listed as {}, but there is no such group", what));
  }
}

// Adds "rowIndex" and "columnIndex" to each well that lacks them. Before 0.4, a well had only a
// path.
void add_well_indexes(Json& plate, const std::string& path, DatasetModel& dataset) {
  const auto add_index = [&](const char* list_key, const char* key, std::size_t path_part) {
    std::map<std::string, std::size_t, std::less<>> index_by_name;
    const Json* const listed = list_member(plate, list_key);
    for (std::size_t at = 0; listed != nullptr && at < listed->size(); ++at) {
      const Json* const name = find_member((*listed)[at], "name");
      if (name != nullptr && name->is_string()) index_by_name.emplace(name->get<std::string>(), at);
    }
    for (Json& well : plate["wells"]) {
      const Json* const well_path = find_member(well, "path");
      if (well_path == nullptr || !well_path->is_string() || well.contains(key)) continue;
      const std::vector<std::string_view> parts =
          split(well_path->get_ref<const std::string&>(), '/');
      const auto found =
          parts.size() == 2 ? index_by_name.find(parts[path_part]) : index_by_name.end();
      if (found != index_by_name.end()) {
        well[key] = found->second;
      } else {
        dataset.warnings.add(path, "has a well that lies in none of its rows and columns");
      }
    }
  };
  add_index("rows", "rowIndex", 0);
  add_index("columns", "columnIndex", 1);
}

// For a group that lists others (a plate, a well, a series or "labels"): adds what older versions
// left out, and warns of listed members that are absent. `ome` holds the group's OME-Zarr keys.
void complete_collection(Json& ome, const std::string& path, DatasetModel& dataset) {
  if (const Json* plate = find_member(ome, "plate")) {
    const Json* const wells = list_member(*plate, "wells");
    warn_on_absent(wells, path, "a well", dataset);
    if (wells != nullptr) add_well_indexes(ome["plate"], path, dataset);
  }
  if (const Json* well = find_member(ome, "well")) {
    warn_on_absent(list_member(*well, "images"), path, "an image", dataset);
  }
  warn_on_absent(list_member(ome, "labels"), path, "a label image", dataset);
  if (!path.empty()) {
    warn_on_absent(list_member(ome, "series"), parent_path(path), "an image", dataset);
  }
  constexpr const char* kLayout = "bioformats2raw.layout";
  if (const Json* layout = find_member(ome, kLayout);
      layout != nullptr && (*layout == 1 || *layout == 2)) {
    ome[kLayout] = 3;
    dataset.warnings.add(path,
                         "has an early layout of bioformats2raw, which becomes layout 3. If a "
                         "METADATA.ome.xml lies beside it, put that into the copy's folder OME.");
  }
}

// Whether the entry holds the parameters of a transformation. 0.6 stores those like an image, but
// they get no pyramid and no other voxel size.
bool is_vector_field(const Json& multiscale) {
  return std::ranges::any_of(parse_multiscale_axes(multiscale), [](const Axis& axis) {
    return axis.type == "displacement" || axis.type == "coordinate";
  });
}

// Converts the attributes of one group. It splits them into OME-Zarr's keys and the rest, fills in
// what is missing, and joins them again as the destination's version requires: under "ome" in 0.5,
// and at the top level in 0.4. Groups must be converted parents first, because a label image is
// recognised by the role of the image above it.
class OmeGroupConverter {
 public:
  OmeGroupConverter(const std::string& path, GroupModel& group, DatasetModel& dataset)
      : path_(path), group_(group), dataset_(dataset), rest_(parse_json(group.attributes)) {}

  void convert() {
    split_attributes();
    if (ome_.empty() && !nested_) return;
    if (const std::string why = why_not_convertible(); !why.empty()) return warn(why);
    complete_collection(ome_, path_, dataset_);
    if (const Json* list = find_member(ome_, "multiscales")) {
      if (are_multiscales(*list)) {
        complete_image();
      } else {
        warn("has multiscales that name no arrays");
      }
    }
    // No version of OME-Zarr is defined for N5, so the attributes are copied unchanged.
    if (dataset_.format == Format::n5) return;
    if (dataset_.format == Format::zarr3) {
      join_nested();
    } else {
      join_flat();
    }
    group_.attributes = attributes_text(rest_);
  }

 private:
  void warn(const std::string& text) { dataset_.warnings.add(path_, text); }

  // Whether this is OME-Zarr's "multiscales". Other conventions use that key for levels that are
  // groups.
  bool are_multiscales(const Json& list) const {
    const auto is_group = [&](const std::string& path) { return dataset_.groups.contains(path); };
    return list.is_array() && !list.empty() && std::ranges::all_of(list, [&](const Json& entry) {
             return holds_list(entry, "datasets") &&
                    std::ranges::none_of(level_paths(entry, path_), is_group);
           });
  }

  // Whether a top-level attribute belongs to OME-Zarr. Its keys are common words, so each counts
  // only if its value and its group look as OME-Zarr specifies.
  bool is_ome_member(const std::string& key, const Json& value) const {
    const bool is_name_list = value.is_array() && std::ranges::all_of(value, &Json::is_string);
    if (key == "multiscales") return are_multiscales(value);
    if (key == "omero") return holds_list(value, "channels") || rest_.contains("multiscales");
    if (key == "image-label") return value.is_object();
    if (key == "plate") return holds_list(value, "wells");
    if (key == "well") return holds_list(value, "images");
    if (key == "scene") return holds_list(value, kTransformations);
    if (key == "series") return is_name_list && base_name(path_) == "OME";
    if (key != "labels" || !is_name_list) return key == "bioformats2raw.layout";
    const auto parent = dataset_.groups.find(parent_path(path_));
    if (base_name(path_) == "labels" && parent != dataset_.groups.end() &&
        parent->second.role != GroupModel::Role::other) {
      return true;
    }
    return std::ranges::any_of(value, [&](const Json& name) {
      const auto label = dataset_.groups.find(member_path(path_, name.get<std::string>()));
      return label != dataset_.groups.end() &&
             label->second.attributes.find("\"multiscales\"") != std::string::npos;
    });
  }

  // Moves OME-Zarr's keys from `rest_` to `ome_`, and finds the source's version.
  void split_attributes() {
    std::vector<std::string> taken;
    if (const Json& ome = ome_attributes(rest_); &ome != &rest_) {
      nested_ = true;
      ome_ = ome;
      taken.emplace_back("ome");
    }
    for (const auto& [key, value] : rest_.items()) {
      if (!is_ome_member(key, value) || ome_.contains(key)) continue;
      ome_[key] = value;
      taken.push_back(key);
    }
    change_members(rest_, Json::object(), taken);
    version_ = stated_ome_version(Json{{"ome", ome_}});
  }

  // Whether the source has this version or a dialect of it, such as "0.4-dev".
  bool is_version(std::string_view number) const { return ome_release(version_) == number; }

  // Returns the reason why the attributes cannot be converted, or an empty string if they can.
  std::string why_not_convertible() const {
    const auto known = std::to_array({"0.1", "0.2", "0.3", "0.4", "0.5", "0.6"});
    if (!version_.empty() && std::ranges::none_of(known, [&](auto v) { return is_version(v); })) {
      return fmt::format("OME-Zarr {:.40} is not known, so its attributes stay as they are",
                         version_);
    }
    if (dataset_.source_format == Format::n5 && holds_list(ome_, "multiscales")) {
      for (const Json& entry : ome_["multiscales"]) {
        const AxisList axes = parse_multiscale_axes(entry);
        if (axes.empty() || axes.front().name != "x") continue;
        return "lists its axes in N5's order, the reverse of Zarr's. Its attributes stay as they "
               "are.";
      }
    }
    return {};
  }

  // Completes each entry of "multiscales", and sets the roles of the group and of its levels.
  void complete_image() {
    const auto image = image_of_label(dataset_, path_);
    const bool label = image || ome_.contains("image-label") ||
                       (!path_.empty() && base_name(parent_path(path_)) == "labels");
    group_.role = label ? GroupModel::Role::label : GroupModel::Role::image;
    for (Json& entry : ome_["multiscales"]) {
      set_aside_coordinate_systems(entry);
      complete_multiscale(entry, path_, dataset_);
      if (is_vector_field(entry)) group_.role = GroupModel::Role::other;
      bool full = !image;
      for (const std::string& path : level_paths(entry, path_)) {
        const auto level = dataset_.arrays.find(path);
        if (level == dataset_.arrays.end()) continue;
        ArrayModel::Role& role = level->second.role;
        if (role == ArrayModel::Role::other) {
          role = full ? ArrayModel::Role::image : ArrayModel::Role::level;
        }
        full = false;
      }
    }
    const Json* const omero = find_member(ome_, "omero");
    const auto has_color = [](const Json& channel) {
      return find_member(channel, "color") != nullptr;
    };
    if (omero != nullptr &&
        !(holds_list(*omero, "channels") && std::ranges::all_of((*omero)["channels"], has_color))) {
      warn("its \"omero\" lacks the color of a channel, which some readers need");
    }
  }

  // Returns the version to write for the target version `number`, and updates the one in "omero". A
  // dialect of the target version is kept, since its readers depend on it.
  std::string version_for(const std::string& number) {
    if (is_version(number)) return version_;
    if (version_.size() > number.size()) {
      warn(fmt::format("is in the dialect {:.40}, and becomes plain {}", version_, number));
    }
    if (const Json* omero = find_member(ome_, "omero");
        omero != nullptr && find_member(*omero, "version") != nullptr) {
      ome_["omero"]["version"] = number;
    }
    return number;
  }

  // Joins the attributes into `rest_` as 0.5 has them, with OME-Zarr's keys under "ome". A source
  // of 0.6 goes on stating that version, for write_ome_version().
  void join_nested() {
    Json ome = {{"version", version_for(is_version("0.6") ? "0.6" : "0.5")}};
    if (ome["version"] != version_) {
      for_each_versioned_part(ome_, [](Json& part) { part.erase("version"); });
    }
    change_members(ome_, Json::object(), {"version"});
    change_members(ome, ome_, {});
    if (rest_.contains("ome")) {
      warn("has an attribute 'ome' of its own, which becomes 'original_ome'");
      rename_to_original(rest_, "ome");
    }
    Json attributes = {{"ome", std::move(ome)}};
    change_members(attributes, rest_, {});
    rest_ = std::move(attributes);
  }

  // Joins the attributes into `rest_` as 0.4 has them, with OME-Zarr's keys at the top level.
  void join_flat() {
    const std::string version = version_for("0.4");
    for_each_versioned_part(ome_, [&](Json& part) { part["version"] = version; });
    ome_.erase("version");
    for (const auto& [key, value] : ome_.items()) {
      const Json* const other = find_member(rest_, key);
      if (other == nullptr || *other == value) continue;
      warn(
          fmt::format("has '{0:.80}' in \"ome\" and beside it. The second becomes "
                      "'original_{0:.80}'.",
                      key));
      rename_to_original(rest_, key);
    }
    change_members(ome_, rest_, {});
    rest_ = std::move(ome_);
  }

  const std::string& path_;
  GroupModel& group_;
  DatasetModel& dataset_;
  Json rest_;  // The attributes that are not in `ome_`, until both are joined again.
  Json ome_ = Json::object();
  bool nested_ = false;  // Whether the source has "ome".
  std::string version_;  // The source's version, or empty if it states none.
};

}  // namespace

void convert_ome(DatasetModel& dataset, Call& call) {
  for (auto& [path, group] : dataset.groups) {
    call.check();
    OmeGroupConverter(path, group, dataset).convert();
  }
}

void warn_on_label_levels(DatasetModel& dataset) {
  if (dataset.format != Format::zarr3) return;
  const auto levels = [&](const std::string& path) {
    const Json attributes = parse_json(dataset.groups.at(path).attributes);
    return attributes["ome"]["multiscales"][0]["datasets"].size();
  };
  for (const auto& [path, group] : dataset.groups) {
    const auto image = image_of_label(dataset, path);
    if (group.role != GroupModel::Role::label || !image || levels(path) == levels(*image)) continue;
    dataset.warnings.add(
        path,
        "has a different number of levels than its image, which OME-Zarr does not allow. "
        "A copy with a pyramid fixes that.");
  }
}

std::optional<std::string> image_of_label(const DatasetModel& dataset, const std::string& label) {
  for (std::string above = parent_path(label); !above.empty(); above = parent_path(above)) {
    if (base_name(above) != "labels") continue;
    const auto image = dataset.groups.find(parent_path(above));
    if (image != dataset.groups.end() && image->second.role == GroupModel::Role::image) {
      return image->first;
    }
  }
  return std::nullopt;
}

}  // namespace headrace
