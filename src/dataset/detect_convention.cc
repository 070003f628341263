#include "dataset/detect_convention.h"

#include <array>
#include <nlohmann/json.hpp>
#include <utility>

#include "base/fail.h"
#include "dataset/ome/ome_multiscales.h"

namespace headrace {
namespace {

// Returns the version after a space, or an empty string if there is none.
std::string version_suffix(const std::string& version) {
  return version.empty() ? "" : fmt::format(" {:.40}", version);
}

}  // namespace

std::string detect_convention(const GroupMetadata& group) {
  if (group.attributes == "{}") return {};
  // A group may have several of the keys, and the first decides.
  constexpr std::array<std::pair<const char*, const char*>, 7> kOmeKeys = {
      {{"plate", "plate"},
       {"well", "well"},
       {"image-label", "label image"},
       {"multiscales", "image"},
       {"scene", "scene"},
       {"bioformats2raw.layout", "bioformats2raw series"},
       {"labels", "labels"}}};
  const Json attributes = parse_json(group.attributes);
  const Json& ome = ome_attributes(attributes);
  for (const auto& [key, name] : kOmeKeys) {
    const Json* value = find_member(ome, key);
    if (value == nullptr || group.in_file) continue;
    const bool has_expected_type =
        value->is_structured() || std::string_view(key).ends_with("layout");
    if (!has_expected_type) continue;
    if (std::string_view(key) == "scene" && list_member(*value, kTransformations) == nullptr) {
      continue;
    }
    return fmt::format("{}{} {}", group.format == Format::n5 ? "OME" : "OME-Zarr",
                       version_suffix(stated_ome_version(attributes)), name);
  }
  if (find_member(attributes, "vcf_zarr_version") != nullptr)
    return "VCF Zarr" + version_suffix(string_member(attributes, "vcf_zarr_version"));
  const Json* encoding = find_member(attributes, "encoding-type");
  return encoding != nullptr && *encoding == "anndata" ? "AnnData" : "";
}

}  // namespace headrace
