#include "dataset/views/member_filter.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "base/strings.h"
#include "base/suggestion.h"
#include "node/glob.h"
#include "node/group_view.h"

namespace headrace {
namespace {

using Parts = std::span<const std::string_view>;

// Whether the pattern matches the path, or a folder above it.
bool matches_start(Parts pattern, Parts path) {
  if (pattern.empty()) return true;
  if (path.empty()) return false;
  if (pattern.front() == "**")
    return matches_start(pattern.subspan(1), path) || matches_start(pattern, path.subspan(1));
  return (pattern.front() == path.front() || glob_matches(pattern.front(), path.front())) &&
         matches_start(pattern.subspan(1), path.subspan(1));
}

bool matches(const std::string& pattern, const std::string& path) {
  std::vector<std::string_view> parts = split(pattern, '/');
  std::erase_if(parts, [](std::string_view part) { return part.empty() || part == "."; });
  return !path.empty() && !parts.empty() && matches_start(parts, split(path, '/'));
}

std::optional<std::string> find_upwards(std::string group, std::string_view name,
                                        FunctionRef<bool(const std::string&)> exists) {
  for (;; group = parent_path(group)) {
    std::string path = member_path(name.starts_with('/') ? "" : group, name);
    if (exists(path)) return path;
    if (group.empty()) return std::nullopt;
  }
}

// Returns the paths of the variables, of what they need, and of the groups above those.
std::set<std::string> chosen_members(const std::vector<std::string>& patterns,
                                     const TreeListing& listing) {
  std::map<std::string, const ListedMember*> members;
  for (const ListedMember& member : listing.nodes) members[member.path] = &member;
  std::vector<std::string> pending;
  for (const std::string& pattern : patterns) {
    const std::size_t before = pending.size();
    std::vector<std::string_view> known;
    for (const auto& [path, member] : members) {
      if (matches(pattern, path)) pending.push_back(path);
      if (!path.empty()) known.emplace_back(path);
    }
    if (pending.size() > before) continue;
    fail(ErrorKind::not_found, "{}: has no variable '{:.200}'.{}",
         store_of(listing.nodes.front().node.value()).name(), pattern,
         did_you_mean(pattern, known));
  }
  const auto exists = [&](const std::string& path) { return members.contains(path); };
  std::set<std::string> chosen = {""};
  while (!pending.empty()) {
    const std::string path = std::move(pending.back());
    pending.pop_back();
    if (!chosen.insert(path).second) continue;
    pending.push_back(parent_path(path));
    const std::optional<ArrayOrGroup>& node = members.at(path)->node;
    const auto* const array = node ? std::get_if<Array>(&*node) : nullptr;
    if (array == nullptr) continue;
    std::ranges::move(referenced_arrays(path, parse_json(array->attributes()), exists),
                      std::back_inserter(pending));
    for (const std::optional<std::string>& axis : array->dims()) {
      if (const auto index = axis ? find_upwards(parent_path(path), *axis, exists) : std::nullopt)
        pending.push_back(*index);
    }
  }
  return chosen;
}

}  // namespace

std::vector<std::string> referenced_arrays(const std::string& path, const Json& attributes,
                                           FunctionRef<bool(const std::string&)> exists) {
  std::vector<std::string> paths;
  for (const char* key : {"coordinates", "bounds", "climatology", "grid_mapping"}) {
    const std::string names = string_member(attributes, key);
    // The long form of a grid mapping is like "crs: x y".
    for (std::string_view name : split(names, ' ')) {
      if (name.ends_with(':')) name.remove_suffix(1);
      if (auto found = name.empty() ? std::nullopt : find_upwards(parent_path(path), name, exists))
        paths.push_back(std::move(*found));
    }
  }
  return paths;
}

void apply_filter(const MemberFilter& filter, TreeListing& listing, const Call& call) {
  const auto remove = [&](const auto& is_left_out) {
    return std::erase_if(listing.nodes,
                         [&](const ListedMember& own) { return is_left_out(own.path); }) +
           std::erase_if(listing.files, [&](const SideFile& own) { return is_left_out(own.key); });
  };
  for (const std::string& pattern : filter.exclude) {
    if (remove([&](const std::string& path) { return matches(pattern, path); }) == 0)
      call.warn(fmt::format("a source has no member '{:.200}' to exclude", pattern));
  }
  if (filter.variables.empty()) return;
  const std::set<std::string> chosen = chosen_members(filter.variables, listing);
  std::erase_if(listing.nodes, [&](const ListedMember& own) { return !chosen.contains(own.path); });
  std::erase_if(listing.files,
                [&](const SideFile& own) { return !chosen.contains(parent_path(own.key)); });
}

}  // namespace headrace
