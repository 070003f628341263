#include "dataset/ome/ome_version.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "base/fail.h"
#include "dataset/ome/ome_coordinate_systems.h"
#include "dataset/ome/ome_multiscales.h"
#include "dataset/ome/ome_parent.h"
#include "format/new_array.h"

namespace headrace {
namespace {

// Returns the entries of "multiscales" that list levels.
std::vector<Json*> multiscale_entries(Json& ome) {
  std::vector<Json*> entries;
  if (list_member(ome, "multiscales") == nullptr) return entries;
  for (Json& entry : ome["multiscales"]) {
    if (list_member(entry, "datasets") != nullptr) entries.push_back(&entry);
  }
  return entries;
}

// Whether an entry of 0.6, or what was set aside of one, has more than its intrinsic system.
bool has_other_systems(const Json& holder) {
  const Json* const systems = list_member(holder, "coordinateSystems");
  const Json* const transformations = list_member(holder, kTransformations);
  return systems != nullptr &&
         (systems->size() > 1 || (transformations != nullptr && !transformations->empty()));
}

bool has_scene(const Json& ome) {
  const Json* const scene = find_member(ome, "scene");
  return scene != nullptr && list_member(*scene, kTransformations) != nullptr;
}

// Whether the group is a well that has an image with one of the signs that 0.6 added to its names.
bool has_punctuated_field(const Json& ome) {
  const Json* const well = find_member(ome, "well");
  const Json* const images = well != nullptr ? list_member(*well, "images") : nullptr;
  return images != nullptr && std::ranges::any_of(*images, [](const Json& image) {
           return string_member(image, "path").find_first_of("_.-") != std::string::npos;
         });
}

// Whether the source is an array that is a level of a 0.6 image. Warns of what the new image lacks.
bool is_level_in_0_6(DatasetModel& dataset, Call& call) {
  if (!dataset.source_is_array || dataset.arrays.empty()) return false;
  const ArrayModel& array = dataset.arrays.begin()->second;
  if (array.stored() == nullptr || array.stored()->format != Format::zarr3) return false;
  const auto image = find_enclosing_image(std::get<Array>(array.source), call);
  if (!image) return false;
  Json attributes = parse_json(image->attributes);
  for (const Json* entry : multiscale_entries(ome_attributes(attributes))) {
    if (!has_other_systems(*entry)) continue;
    dataset.warnings.add("",
                         "its image has transformations to other coordinate systems, which are "
                         "left out. A copy of the whole image keeps them.");
  }
  return ome_release(stated_ome_version(attributes)) == "0.6";
}

class OmeVersionWriter {
 public:
  OmeVersionWriter(DatasetModel& dataset, Call& call) : dataset_(dataset), call_(call) {}

  void write(std::string_view asked) {
    const std::vector<std::string> paths = survey();
    if (paths.empty() && !asked.empty()) {
      fail(ErrorKind::invalid_argument,
           "{}: holds no OME-Zarr that can be converted to {}. Leave the version out.",
           dataset_.source, asked);
    }
    from_0_6_ |= is_level_in_0_6(dataset_, call_);
    version_ = from_0_6_ ? "0.6" : "0.5";
    if (dataset_.format != Format::zarr3) version_ = "0.4";
    if (!asked.empty()) version_ = asked;
    for (const std::string& path : paths) {
      call_.check();
      try {
        rewrite_group(path);
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::unsupported) throw;
        fail(ErrorKind::unsupported, "{}: cannot be OME-Zarr {}, because {}. Use {}.",
             dataset_.name(path), version_, error.what(),
             version_ == "0.6" ? "--ome-version 0.5" : "--ome-version 0.6 and Zarr v3");
      }
    }
  }

 private:
  // Returns the groups that convert_ome() converted or that are new, and notes what they hold.
  std::vector<std::string> survey() {
    std::vector<std::string> paths;
    for (const auto& [path, group] : dataset_.groups) {
      call_.check();
      Json attributes = parse_json(group.attributes);
      Json& ome = ome_attributes(attributes);
      const std::string stated = stated_ome_version(attributes);
      const std::string_view release = ome_release(stated);
      if (dataset_.format == Format::zarr3 ? release != "0.5" && release != "0.6"
                                           : release != "0.4" && !has_scene(ome)) {
        continue;
      }
      paths.push_back(path);
      from_0_6_ |= release == "0.6";
      has_scene_ |= has_scene(ome);
      for (const Json* entry : multiscale_entries(ome)) {
        names_systems_ |= has_other_systems(entry->value(kSetAsideKey, Json()));
      }
    }
    names_systems_ |= has_scene_;
    return paths;
  }

  void rewrite_group(const std::string& path) {
    std::string& text = dataset_.groups.at(path).attributes;
    Json attributes = parse_json(text);
    const std::string stated = stated_ome_version(attributes);
    Json& ome = ome_attributes(attributes);
    if (version_ == "0.6") {
      write_0_6(ome, path);
    } else {
      write_earlier(ome, path);
    }
    // A dialect of 0.5 is kept, since its readers depend on it. Readers of 0.6 know only that name.
    if (dataset_.format == Format::zarr3 && stated != version_ &&
        (version_ == "0.6" || ome_release(stated) == "0.6")) {
      if (stated.find("dev") != std::string::npos) {
        dataset_.warnings.add(
            path, fmt::format("is in the dialect {:.40}, and becomes plain {}", stated, version_));
      }
      state_version(ome);
    }
    text = attributes_text(attributes);
  }

  void state_version(Json& ome) const {
    ome["version"] = version_;
    for_each_versioned_part(ome, [](Json& part) { part.erase("version"); });
    if (ome.contains("omero") && ome["omero"].contains("version")) {
      ome["omero"]["version"] = version_;
    }
  }

  void write_0_6(Json& ome, const std::string& path) {
    if (has_scene(ome)) upgrade_draft_transformations(ome["scene"][kTransformations]);
    for (Json* entry : multiscale_entries(ome)) {
      const bool moved = moved_since_set_aside(*entry);
      restore_coordinate_systems(*entry);
      if (!moved || !(has_scene_ || has_other_systems(*entry))) continue;
      dataset_.warnings.add(path,
                            "its transformations to other coordinate systems stay as they are, and "
                            "now apply to the new voxel size");
    }
  }

  void write_earlier(Json& ome, const std::string& path) {
    if (has_scene(ome)) {
      dataset_.warnings.add(
          path, fmt::format("OME-Zarr {} has no scenes, so readers will not place its images as "
                            "\"scene\" says. That is kept for a copy with --ome-version 0.6.",
                            version_));
    }
    if (from_0_6_ && has_punctuated_field(ome)) {
      dataset_.warnings.add(
          path, fmt::format("the name of a field of view has other characters than letters and "
                            "digits, which OME-Zarr {} does not allow",
                            version_));
    }
    for (Json* entry : multiscale_entries(ome)) {
      if (intrinsic_system(*entry) != nullptr) {
        fail(ErrorKind::unsupported, "its coordinate system has no valid axes");
      }
      if (!entry->contains(kSetAsideKey)) continue;
      const std::size_t rank = parse_multiscale_axes(*entry).size();
      for (Json& dataset : (*entry)["datasets"]) {
        if (!parse_level_transform(dataset, rank)) {
          fail(ErrorKind::unsupported,
               "a level has a transformation that is no scale or translation");
        }
        if (dataset.is_object()) dataset.erase(kSetAsideKey);
      }
      if (!names_systems_) {
        entry->erase(kSetAsideKey);
      } else if (has_other_systems((*entry)[kSetAsideKey])) {
        check_other_systems((*entry)[kSetAsideKey], rank, path);
      }
    }
  }

  // Warns of the coordinate systems that were set aside. Before 0.6, a label image shares the
  // coordinates of its image, so one that a transformation moves would mark the wrong pixels.
  void check_other_systems(const Json& aside, std::size_t rank, const std::string& path) {
    for (const Json& step : aside.value(kTransformations, Json::array())) {
      const auto transform =
          parse_level_transform(Json{{kTransformations, Json::array({step})}}, rank);
      if (transform && transform->scale == std::vector<double>(rank, 1) &&
          transform->translation == std::vector<double>(rank)) {
        continue;
      }
      for (const char* end : {"input", "output"}) {
        const std::string other = step.contains(end) ? string_member(step[end], "path") : "";
        const auto group = dataset_.groups.find(member_path(path, other));
        if (group == dataset_.groups.end() || group->first == path ||
            group->second.role != GroupModel::Role::label) {
          continue;
        }
        fail(ErrorKind::unsupported, "only a transformation of 0.6 aligns {:.200} with it", other);
      }
    }
    std::set<std::string> names;
    for (const Json& system : aside["coordinateSystems"])
      names.insert(string_member(system, "name"));
    names.erase(string_member(aside, "intrinsic"));
    if (names.empty()) return;
    dataset_.warnings.add(
        path, fmt::format("OME-Zarr {} has one coordinate system, so readers will not see the "
                          "transformations to '{:.200}'. They are kept in \"{}\" for a copy with "
                          "--ome-version 0.6.",
                          version_, fmt::format("{}", fmt::join(names, "', '")), kSetAsideKey));
  }

  DatasetModel& dataset_;
  Call& call_;
  std::string version_;
  bool from_0_6_ = false;
  bool has_scene_ = false;
  // Whether any transformation refers to coordinate systems by name, so that all must keep theirs.
  bool names_systems_ = false;
};

}  // namespace

std::string format_for_ome_version(const CopyOptions& options, std::string_view destination) {
  const std::string& version = options.ome_version;
  const Layout& layout = options.layout;
  if (version.empty()) return layout.format;
  if (version != "0.4" && version != "0.5" && version != "0.6") {
    fail(ErrorKind::invalid_argument, "OME-Zarr '{:.40}' cannot be written. Use 0.4, 0.5 or 0.6.",
         version);
  }
  const Format needed = version == "0.4" ? Format::zarr2 : Format::zarr3;
  const Format chosen = choose_format(layout.format, destination);
  if (chosen != needed && (!layout.format.empty() || chosen != Format::zarr3)) {
    fail(ErrorKind::invalid_argument, "OME-Zarr {} is stored as {}, not as {}. {}", version,
         format_name(needed), format_name(chosen),
         layout.format.empty() ? "Use a name that ends in .zarr." : "Leave the format out.");
  }
  if (needed == Format::zarr2 && layout.shards.rule != Blocking::Rule::keep &&
      layout.shards.rule != Blocking::Rule::none) {
    fail(ErrorKind::invalid_argument,
         "OME-Zarr 0.4 is stored as zarr2, which has no shards. Leave them out, or use 0.5.");
  }
  return std::string(format_name(needed));
}

void write_ome_version(DatasetModel& dataset, std::string_view version, Call& call) {
  // No version of OME-Zarr is defined for N5.
  if (dataset.format != Format::n5) OmeVersionWriter(dataset, call).write(version);
}

}  // namespace headrace
