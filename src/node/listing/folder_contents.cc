#include "node/listing/folder_contents.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "format/open_file.h"
#include "format/zarr/consolidated_metadata.h"
#include "format/zarr/zarr2.h"

namespace headrace {
namespace {

// An array's folder is listed whole if it has at most this many entries. That is one page of a
// bucket's listing, and about what a local disk lists in the same time.
constexpr std::int64_t kMaxRemoteEntriesToList = 1000;
constexpr std::int64_t kMaxLocalEntriesToList = 1 << 16;
constexpr std::string_view kOwnPrefix = ".headrace-";

// Whether desktops, archivers or killed writers leave files of this name behind.
bool is_junk(std::string_view name, bool is_folder) {
  if (is_folder) return name == "__MACOSX";
  return name == ".DS_Store" || name == "Thumbs.db" || name == "desktop.ini" ||
         name.starts_with("._") || (name.starts_with('.') && name.ends_with(".partial"));
}

bool is_own_document(std::string_view name, Format format) {
  if (name == "attributes.json") return format == Format::n5;
  return is_node_key(name) || name == kZarr2Attributes;
}

bool is_chunk_name(std::string_view name) {
  if (name == "c") return true;
  if (name.starts_with("c.")) name.remove_prefix(2);
  return name.find_first_not_of("0123456789.") == std::string_view::npos;
}

// Numeric names come first, in the order of their values.
bool shown_before(const Candidate& first, const Candidate& second) {
  const auto rank = [](const std::string& name) {
    const bool number = name.find_first_not_of("0123456789") == std::string::npos;
    return std::tuple(number ? name.size() : SIZE_MAX, std::string_view(name));
  };
  return rank(first.name) < rank(second.name);
}

// Returns true for junk and for our own hidden entries, which are not content. It notes a journal.
bool skip_non_content(const Entry& entry, FolderContents& contents) {
  if (!entry.key.starts_with(kOwnPrefix)) return is_junk(entry.key, entry.is_folder);
  contents.has_journal |= !entry.is_folder;
  return true;
}

void add_side_file(const Entry& entry, FolderContents& contents, ListingMemory& memory) {
  memory.charge(2 * sizeof(SideFile) + entry.key.size() + entry.version.size());
  contents.files.push_back({std::string(entry.key), entry.size, std::string(entry.version)});
}

// How many entries the chunks can make directly in the array's folder.
std::int64_t entries_at_top(const Metadata& metadata) {
  const Dims& along = metadata.grid.objects_along;
  if (metadata.keys.separator != '/' || along.rank() == 0) return along.product();
  if (metadata.keys.leading_c) return 1;
  return along[metadata.keys.reversed ? along.rank() - 1 : 0];
}

}  // namespace

std::optional<SideFile> probe_side_file(Store& store, const std::string& key, Call& call) {
  try {
    if (const auto object = store.open(key, {}, call))
      return SideFile{key, object->size(), object->tag()};
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::permission) throw;
  }
  return std::nullopt;
}

std::optional<FolderContents> list_group(const Group::State& group, bool with_files,
                                         ListingMemory& memory, Call& call) {
  const GroupMetadata& metadata = group.metadata;
  FolderContents contents;
  const auto add_candidate = [&](std::string name) {
    memory.charge(2 * sizeof(Candidate) + name.size());
    contents.candidates.push_back({std::move(name)});
  };
  if (metadata.in_file) {
    std::ranges::for_each(metadata.in_file->members, add_candidate);
    const auto keep = [&](std::size_t index, Node node) {
      Candidate& candidate = contents.candidates[index];
      candidate.opened = member_handle(group, candidate.name, std::move(node));
      memory.charge(*candidate.opened);
    };
    open_all_in_file(*metadata.in_file, keep, call);
    return contents;
  }
  const auto note = [&](const Entry& entry) {
    if (skip_non_content(entry, contents)) return true;
    if (entry.is_folder) {
      add_candidate(std::string(entry.key));
    } else if (entry.key == kZarr2Consolidated) {
      contents.has_zmetadata = true;
    } else if (auto name = metadata.archives > 0 ? archived_member_name(entry.key) : std::nullopt) {
      add_candidate(std::move(*name));
    } else if (with_files && !(metadata.stated && is_own_document(entry.key, metadata.format))) {
      add_side_file(entry, contents, memory);
    }
    contents.has_zattrs |= entry.key == kZarr2Attributes;
    return true;
  };
  if (!group.store->list({.recursive = false, .details = with_files}, note, call))
    return std::nullopt;
  std::ranges::sort(contents.candidates, shown_before);
  const auto duplicate = std::ranges::adjacent_find(contents.candidates, {}, &Candidate::name);
  if (duplicate != contents.candidates.end() && metadata.archives > 0) {
    fail(ErrorKind::damaged, "{}: has both a folder and a .npy file named '{:.200}'",
         group.store->name(), duplicate->name);
  }
  // A listing may name a folder on two of its pages.
  const auto repeated = std::ranges::unique(contents.candidates, {}, &Candidate::name);
  contents.candidates.erase(repeated.begin(), repeated.end());
  return contents;
}

FolderContents infer_group(const Group::State& group, const std::vector<MemberHint>& hints,
                           bool with_files, Call& call) {
  FolderContents contents;
  std::map<std::string, Candidate> candidates;
  if (const auto& consolidated_metadata = group.metadata.consolidated_metadata) {
    for (const std::string& name : consolidated_metadata->names_in(group.metadata.place))
      candidates[name] = {name};
  }
  for (const auto& [path, kind] : hints) {
    if (kind == MemberHint::Kind::file) {
      if (!with_files || std::ranges::count(contents.files, path, &SideFile::key) > 0) continue;
      if (auto file = probe_side_file(*group.store, path, call))
        contents.files.push_back(std::move(*file));
      continue;
    }
    const std::size_t slash = path.find('/');
    Candidate& candidate = candidates[path.substr(0, slash)];
    candidate.name = path.substr(0, slash);
    if (slash != std::string::npos) candidate.hints_below.push_back({path.substr(slash + 1), kind});
    candidate.declared |= slash == std::string::npos && kind == MemberHint::Kind::declared;
  }
  for (auto& [name, candidate] : candidates) contents.candidates.push_back(std::move(candidate));
  std::ranges::sort(contents.candidates, shown_before);
  return contents;
}

void add_unlisted_members(const Group::State& group, FolderContents& contents, Call& call) {
  std::set<std::string> listed;
  for (const Candidate& candidate : contents.candidates) listed.insert(candidate.name);
  for (Candidate& candidate :
       infer_group(group, hints_of(group, call), /*with_files=*/false, call).candidates) {
    if (!listed.contains(candidate.name)) contents.candidates.push_back(std::move(candidate));
  }
  std::ranges::sort(contents.candidates, shown_before);
}

FolderContents list_array(const Array::State& array, bool every_file, ListingMemory& memory,
                          Call& call) {
  FolderContents contents;
  Store& store = *array.store;
  if (array.metadata.locator || array.metadata.view) return contents;
  const bool all =
      every_file || entries_at_top(array.metadata) <=
                        (store.remote() ? kMaxRemoteEntriesToList : kMaxLocalEntriesToList);
  std::vector<std::string> others;
  const auto note = [&](const Entry& entry) {
    if (!skip_non_content(entry, contents) && !is_chunk_name(entry.key) &&
        !is_own_document(entry.key, array.metadata.format)) {
      memory.charge(2 * sizeof(std::string) + entry.key.size());
      others.emplace_back(entry.key);
    }
    return true;
  };
  // The first listing has no details, since on a disk those cost a system call for each chunk.
  if (!store.list({.prefix = all ? "" : kOwnPrefix, .recursive = false}, note, call))
    return contents;
  for (const std::string& name : others) {
    const auto add = [&](const Entry& entry) {
      const std::string_view key = entry.key;
      const bool within = key.size() == name.size() || key[name.size()] == '/';
      if (within && !is_junk(key.substr(key.rfind('/') + 1), /*is_folder=*/false))
        add_side_file(entry, contents, memory);
      return true;
    };
    static_cast<void>(store.list({.prefix = name, .details = true}, add, call));
  }
  return contents;
}

}  // namespace headrace
