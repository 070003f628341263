#include "dataset/image/pyramid_in_place.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "dataset/image/pyramid.h"
#include "dataset/image/pyramid_from_ome.h"
#include "dataset/ome/ome_conversion.h"
#include "dataset/ome/ome_multiscales.h"
#include "dataset/ome/ome_version.h"
#include "node/listing/tree_listing.h"
#include "node/open.h"
#include "store/prefix_store.h"

namespace headrace {
namespace {

// Returns the paths of all levels that the images list.
std::set<std::string> all_listed_levels(const DatasetModel& dataset) {
  std::set<std::string> levels;
  for (const auto& [path, group] : dataset.groups) {
    if (group.role == GroupModel::Role::other) continue;
    const Json attributes = parse_json(group.attributes);
    for (const Json& entry : member(ome_attributes(attributes), "multiscales")) {
      for (std::string& level : level_paths(entry, path)) levels.insert(std::move(level));
    }
  }
  return levels;
}

// Whether the folder is a symbolic link, whose contents belong to something else.
bool is_linked_folder(const std::shared_ptr<Store>& root, const std::string& folder) {
  const std::string above = parent_path(folder);
  const std::string parent = (above.empty() ? root : store_below(root, above))->identity();
  return root->folder() &&
         store_below(root, folder)->identity() != join_path(parent, base_name(folder));
}

// An image is converted by itself, so that it keeps its version whatever the others have.
void restore_own_version(GroupModel& image, Format format, Call& call) {
  DatasetModel alone = {.format = format, .groups = {{"", image}}};
  write_ome_version(alone, "", call);
  image = alone.groups.at("");
}

// Drafts of 0.6 name the two ends of a transformation with strings, where the release has objects.
void follow_draft_form(const Json& full, Json& level) {
  const Json* const steps = list_member(full, kTransformations);
  if (steps == nullptr || steps->empty() || string_member(steps->front(), "output").empty()) return;
  Json& step = level[kTransformations][0];
  step["input"] = level["path"];
  step["output"] = steps->front()["output"];
}

}  // namespace

PyramidUpdate::PyramidUpdate(const Group& root, std::optional<int> levels, bool is_label,
                             Call& call)
    : store_(root.state().store) {
  TreeListing listing = list_tree(root, {.thorough = true}, call);
  if (listing.basis != TreeListing::Basis::listing) {
    fail(ErrorKind::permission,
         "{}: cannot be listed, so its levels cannot be replaced in place. Copy it with a pyramid.",
         store_->name());
  }
  memory_ = listing.memory;
  for (const FoundJournal& journal : listing.nodes.front().journals) {
    folders_.insert(journal.record.folders.begin(), journal.record.folders.end());
  }
  Tree tree = {.store = store_};
  for (ListedMember& member : listing.nodes) {
    if (member.fault && member.fault->kind() == ErrorKind::unfinished) throw Error(*member.fault);
    if (!member.node) continue;
    const Group* const group = std::get_if<Group>(&*member.node);
    if (group != nullptr && group->state().metadata.stated) stated_groups_.insert(member.path);
    tree.nodes.push_back({member.path, std::move(*member.node)});
  }
  dataset_ = make_dataset_model(tree, root.state().metadata.format);
  convert_ome(dataset_, call);
  // Those are about a conversion, and nothing is converted here.
  dataset_.warnings = {};
  if (GroupModel::Role& role = dataset_.groups.at("").role;
      is_label && role == GroupModel::Role::image) {
    role = GroupModel::Role::label;
  }

  listed_levels_ = all_listed_levels(dataset_);
  old_levels_ = replaced_levels(dataset_);
  std::erase_if(folders_, [&](const std::string& folder) {
    return listed_levels_.contains(folder) || !is_member_path(folder);
  });
  folders_.insert(old_levels_.begin(), old_levels_.end());
  for (const SideFile& file : listing.files) keep_folders_to(file.key);
  for (const ListedMember& member : listing.nodes) {
    if (!member.fault || folders_.contains(member.path)) continue;
    call.warn(fmt::format("{}. It is left as it is.", member.fault->what()));
    keep_folders_to(join_path(member.path, array_key(dataset_.format)));
  }
  for (const std::string& folder : folders_) {
    if (is_linked_folder(store_, folder)) dataset_.groups.try_emplace(folder);
    remove_level(folder, dataset_);
  }

  rebuild_ome_pyramids({.levels = levels}, dataset_, call);
  for (auto& [path, group] : dataset_.groups) {
    if (group.role != GroupModel::Role::other) restore_own_version(group, dataset_.format, call);
  }
  for (const auto& [path, array] : dataset_.arrays) {
    for (const ArrayModel::Level& level : array.levels) new_levels_.insert(level.path);
  }
  folders_.insert(new_levels_.begin(), new_levels_.end());
}

// Makes groups of the key and of the folders on the way to it, unless it is in a level or an array.
void PyramidUpdate::keep_folders_to(const std::string& key) {
  for (std::size_t end = 0; end != std::string::npos;) {
    end = key.find('/', end + 1);
    const std::string path = key.substr(0, end);
    if (folders_.contains(path) || dataset_.arrays.contains(path)) return;
    dataset_.groups.try_emplace(path);
  }
}

DatasetModel PyramidUpdate::additions() const {
  DatasetModel added = {.source = dataset_.source,
                        .source_format = dataset_.source_format,
                        .format = dataset_.format};
  for (const auto& [path, array] : dataset_.arrays) {
    if (!array.levels.empty()) added.arrays.emplace(path, array);
  }
  for (const std::string& level : new_levels_) {
    for (std::string above = parent_path(level);
         !stated_groups_.contains(above) &&
         dataset_.groups.at(above).role == GroupModel::Role::other;
         above = parent_path(above)) {
      added.groups.try_emplace(above);
    }
  }
  return added;
}

bool PyramidUpdate::may_erase(const std::string& folder) const {
  if (!is_member_path(folder) || dataset_.groups.contains(folder)) return false;
  for (std::string path = folder; !path.empty(); path = parent_path(path)) {
    if (dataset_.arrays.contains(path)) return false;
  }
  return true;
}

void PyramidUpdate::list_levels(const std::string& image, Listed listed, Json& attributes) const {
  const Json planned_attributes = parse_json(dataset_.groups.at(image).attributes);
  const Json& planned = member(ome_attributes(planned_attributes), "multiscales");
  const std::string version(ome_release(stated_ome_version(attributes)));
  // These versions state only the path of a level.
  const bool has_transforms = version != "0.1" && version != "0.2" && version != "0.3";
  const auto path_of = [&](const Json& level) {
    return member_path(image, stated_level_path(level));
  };
  const auto refuse = [&] {
    fail(ErrorKind::changed, "{}: its levels have been changed meanwhile. Run the job again.",
         store_->name(image));
  };

  Json& entries = ome_attributes(attributes)["multiscales"];
  if (!entries.is_array() || entries.size() != planned.size()) refuse();
  for (std::size_t at = 0; at < entries.size(); ++at) {
    Json& entry = entries[at];
    const std::vector<std::string> stored = level_paths(entry, image);
    const auto is_known = [&](const std::string& path) {
      return listed_levels_.contains(path) || folders_.contains(path);
    };
    if (stored.empty() || stored.front() != path_of(planned[at]["datasets"][0]) ||
        !std::ranges::all_of(stored, is_known)) {
      refuse();
    }
    const Json stored_levels = std::exchange(entry["datasets"], Json::array());
    for (Json level : planned[at]["datasets"]) {
      if (!has_transforms) level.erase(kTransformations);
      if (!new_levels_.contains(path_of(level))) {
        const auto same = std::ranges::find(stored_levels, path_of(level), path_of);
        const bool is_complete =
            same != stored_levels.end() && (!has_transforms || same->contains(kTransformations));
        entry["datasets"].push_back(is_complete ? *same : level);
      } else if (listed == Listed::with_new_levels) {
        follow_draft_form(stored_levels.front(), level);
        entry["datasets"].push_back(std::move(level));
        for (const char* key : {"type", "metadata"}) entry[key] = planned[at][key];
      }
    }
  }
}

}  // namespace headrace
