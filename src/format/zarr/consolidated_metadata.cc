#include "format/zarr/consolidated_metadata.h"

#include <nlohmann/json.hpp>
#include <set>

#include "format/document.h"
#include "format/group_metadata.h"
#include "format/zarr/zarr2.h"
#include "format/zarr/zarr3.h"

namespace headrace {
namespace {

bool stays_inside(const std::string& path, const Store& group, const Call& call) {
  if (is_member_path(path)) return true;
  call.warn(fmt::format("{}: its consolidated metadata names '{:.200}', which is no path inside it",
                        group.name(), path));
  return false;
}

// Some writers keep each document as a string.
std::string document_as_text(const Json& value) {
  return value.is_string() ? value.get<std::string>() : dump_json(value, -1, NonFinite::bare);
}

const Json* metadata_member(const Json* consolidated) {
  const Json* members = consolidated == nullptr ? nullptr : find_member(*consolidated, "metadata");
  return members != nullptr && members->is_object() ? members : nullptr;
}

}  // namespace

std::shared_ptr<const ConsolidatedMetadata> ConsolidatedMetadata::read_zarr2(Store& group,
                                                                             Call& call) {
  Json document;
  try {
    const Document stored = read_document(group, kZarr2Consolidated, call);
    if (!stored) return nullptr;
    document = parse_json(stored.text);
  } catch (const Error& error) {
    const ErrorKind kind = error.kind();
    if (kind == ErrorKind::permission) return nullptr;
    if (kind == ErrorKind::interrupted || kind == ErrorKind::io) throw;
    call.warn(fmt::format("{} is passed over: {}", group.name(kZarr2Consolidated), error.what()));
  }
  const Json* members = metadata_member(&document);
  if (members == nullptr) return nullptr;
  auto consolidated_metadata = std::make_shared<ConsolidatedMetadata>();
  for (const auto& [key, value] : members->items()) {
    const std::size_t slash = key.rfind('/');
    if (slash == std::string::npos || !stays_inside(key, group, call)) continue;
    const std::string_view name = std::string_view(key).substr(slash + 1);
    if (name != kZarr2Array && name != kZarr2Group && name != kZarr2Attributes) continue;
    Documents& documents = consolidated_metadata->nodes_[key.substr(0, slash)];
    if (name == kZarr2Attributes) {
      documents.attributes = document_as_text(value);
    } else if (name == kZarr2Array || documents.key == nullptr) {
      documents.key = name == kZarr2Array ? kZarr2Array : kZarr2Group;
      documents.node = document_as_text(value);
    }
  }
  return consolidated_metadata;
}

std::shared_ptr<const ConsolidatedMetadata> ConsolidatedMetadata::from_zarr3(const Json& document,
                                                                             const Store& group,
                                                                             const Call& call) {
  auto consolidated_metadata = std::make_shared<ConsolidatedMetadata>();
  consolidated_metadata->add_zarr3(document, "", group, call);
  // zarr-python gives an empty one to the groups below the one that it consolidates.
  return consolidated_metadata->nodes_.empty() ? nullptr : consolidated_metadata;
}

void ConsolidatedMetadata::add_zarr3(const Json& group, const std::string& place,
                                     const Store& store, const Call& call) {
  const Json* members = metadata_member(find_member(group, kZarr3Consolidated));
  if (members == nullptr) return;
  for (const auto& [key, value] : members->items()) {
    if (!stays_inside(key, store, call)) continue;
    const std::string path = join_path(place, key);
    Json own = value;
    if (own.is_object()) own.erase(kZarr3Consolidated);
    nodes_[path] = {.key = kZarr3Node, .node = document_as_text(own)};
    add_zarr3(value, path, store, call);
  }
}

const ConsolidatedMetadata::Documents* ConsolidatedMetadata::find(const std::string& path) const {
  const auto found = nodes_.find(path);
  return found == nodes_.end() || found->second.key == nullptr ? nullptr : &found->second;
}

std::vector<std::string> ConsolidatedMetadata::names_in(const std::string& path) const {
  const std::string prefix = path.empty() ? path : path + '/';
  std::set<std::string_view> names;
  for (auto node = nodes_.lower_bound(prefix);
       node != nodes_.end() && node->first.starts_with(prefix); ++node) {
    const std::string_view rest = std::string_view(node->first).substr(prefix.size());
    names.insert(rest.substr(0, rest.find('/')));
  }
  return {names.begin(), names.end()};
}

}  // namespace headrace
