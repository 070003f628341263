#include "meaning/detect_convention.h"

#include <array>
#include <nlohmann/json.hpp>
#include <utility>

#include "base/fail.h"
#include "base/json.h"

namespace headrace {
namespace {

// Returns the version that `holder` or its first element states, after a space, or an empty string.
std::string version_suffix(const Json& holder, std::string_view key = "version") {
  const Json* version = find_member(holder.is_array() && !holder.empty() ? holder[0] : holder, key);
  if (version == nullptr || !version->is_string()) return {};
  return fmt::format(" {:.40}", version->get<std::string>());
}

}  // namespace

std::string detect_convention(const GroupMetadata& group) {
  if (group.attributes == "{}") return {};
  // A group may have several of the keys, and the first decides.
  constexpr std::array<std::pair<const char*, const char*>, 6> kOmeKeys = {
      {{"plate", "plate"},
       {"well", "well"},
       {"image-label", "label image"},
       {"multiscales", "image"},
       {"bioformats2raw.layout", "bioformats2raw series"},
       {"labels", "labels"}}};
  const Json attributes = parse_json(group.attributes);
  const Json* nested = find_member(attributes, "ome");
  const Json& ome = nested != nullptr ? *nested : attributes;
  for (const auto& [key, name] : kOmeKeys) {
    const Json* value = find_member(ome, key);
    if (value == nullptr || group.in_file) continue;
    const bool has_expected_type =
        value->is_structured() || std::string_view(key).ends_with("layout");
    if (!has_expected_type) continue;
    std::string version = version_suffix(nested != nullptr ? ome : *value);
    if (const Json* levels = find_member(ome, "multiscales"); levels != nullptr && version.empty())
      version = version_suffix(*levels);
    return fmt::format("{}{} {}", group.format == Format::n5 ? "OME" : "OME-Zarr", version, name);
  }
  if (find_member(attributes, "vcf_zarr_version") != nullptr)
    return "VCF Zarr" + version_suffix(attributes, "vcf_zarr_version");
  const Json* encoding = find_member(attributes, "encoding-type");
  return encoding != nullptr && *encoding == "anndata" ? "AnnData" : "";
}

}  // namespace headrace
