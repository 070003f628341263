#include "copy/spec/group_documents.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "base/input_limits.h"
#include "base/strings.h"
#include "format/group_metadata.h"
#include "format/n5/n5.h"
#include "format/zarr/consolidated_metadata.h"
#include "format/zarr/zarr2.h"
#include "format/zarr/zarr3.h"

namespace headrace::copying {
namespace {

// What follows the root's own members in its zarr.json, if that has consolidated metadata.
constexpr std::string_view kInlineMetadata =
    ",\n  \"consolidated_metadata\": {\"kind\": \"inline\", \"must_understand\": false, "
    "\"metadata\": ";

// One line of consolidated metadata, without its comma.
std::string consolidated_entry(const std::string& key, const Json& document) {
  return fmt::format("{}: {}", dump_json(key), dump_json(document, -1, NonFinite::bare));
}

// Collects the entries of consolidated metadata. They are kept as text, which takes a tenth of the
// memory of parsed JSON.
class ConsolidatedMetadataBuilder {
 public:
  void add(const std::string& key, const Json& document) {
    if (too_large()) return;
    std::string member = '\n' + consolidated_entry(key, document);
    size_ += member.size() + 1;
    members_.emplace(std::ranges::count(key, '/'), std::move(member));
  }
  // Half the size limit is left for the root's own attributes, so that we can read the document
  // back.
  bool too_large() const { return size_ > kMaxMetadataSize / 2; }
  std::string text() const {
    std::string text = "{";
    for (const auto& [level, member] : members_) {
      if (text.size() > 1) text += ',';
      text += member;
    }
    return text + "\n}";
  }

 private:
  // Sorted by depth and then by key, since zarr-python loses a group's members unless they are
  // adjacent.
  std::set<std::pair<std::ptrdiff_t, std::string>> members_;
  std::size_t size_ = 0;
};

// Renames the attributes that N5 would misread, and gives the root its version.
void fit_n5_group(const std::string& path, Json& attributes, DatasetModel& dataset) {
  if (dataset.source_format == Format::n5) attributes.erase("n5");
  // With both of these, Java takes the group for an array.
  const bool like_array = is_n5_array(attributes) ||
                          (attributes.contains("dimensions") && attributes.contains("dataType"));
  for (const std::string key : {"n5", "dimensions"}) {
    if (!attributes.contains(key) || (key == "dimensions" && !like_array)) continue;
    const std::string free = rename_to_original(attributes, key);
    dataset.warnings.add(path,
                         fmt::format("N5 gives the attribute '{}' a meaning of its own, so it "
                                     "is written as '{}'",
                                     key, free));
  }
  if (path.empty()) attributes["n5"] = kN5Version;
}

// Returns a group's documents with their file names. The one that makes it a group comes last.
std::vector<std::pair<const char*, Json>> group_documents(const std::string& path,
                                                          DatasetModel& dataset) {
  Json attributes = parse_json(dataset.groups.at(path).attributes);
  std::vector<std::pair<const char*, Json>> documents;
  if (dataset.format == Format::n5) {
    fit_n5_group(path, attributes, dataset);
    documents.emplace_back(kN5Attributes, std::move(attributes));
  } else if (dataset.format == Format::zarr2) {
    if (!attributes.empty()) documents.emplace_back(kZarr2Attributes, std::move(attributes));
    documents.emplace_back(kZarr2Group, Json{{"zarr_format", 2}});
  } else {
    Json document = {{"zarr_format", 3}, {"node_type", "group"}};
    document["attributes"] = std::move(attributes);
    documents.emplace_back(kZarr3Node, std::move(document));
  }
  return documents;
}

void consolidate_array(const NewArray& array, ConsolidatedMetadataBuilder& all) {
  const Metadata& metadata = *array.metadata;
  if (metadata.format == Format::zarr3) return all.add(array.path, zarr3_document(metadata));
  all.add(join_path(array.path, kZarr2Array), zarr2_document(metadata));
  const Json attributes = zarr2_attributes(metadata);
  if (!attributes.empty()) all.add(join_path(array.path, kZarr2Attributes), attributes);
}

// Edits the entries of consolidated metadata that hold `mention`. Each is a line of its own, so
// the whole is never parsed.
std::string edit_entries(std::string_view text, std::string_view mention, Format format,
                         GroupEdit edit) {
  std::string result;
  std::size_t copied = 0;
  for (std::string_view line : split(text, '\n')) {
    if (!line.starts_with('"') || line.find(mention) == line.npos) continue;
    if (line.ends_with(',')) line.remove_suffix(1);
    Json entry = parse_json(fmt::format("{{{}}}", line));
    const std::string key = entry.begin().key();
    Json& node = entry.front();
    if (!(format == Format::zarr2 ? edit(parent_path(key), node) : edit(key, node["attributes"]))) {
      continue;
    }
    const auto start = static_cast<std::size_t>(line.data() - text.data());
    result.append(text, copied, start - copied).append(consolidated_entry(key, node));
    copied = start + line.size();
  }
  return result.append(text, copied);
}

// Whether a member or a file of this name would be taken for the format's metadata, or for ours.
bool is_reserved_name(std::string_view name, Format format) {
  if (name.empty() || name == "." || name == ".." || name.starts_with(".headrace-")) return true;
  if (format == Format::n5) return name == kN5Attributes;
  return name == kZarr3Node || name == kZarr2Array || name == kZarr2Group ||
         (format == Format::zarr2 && (name == kZarr2Attributes || name == kZarr2Consolidated));
}

}  // namespace

void add_documents(DatasetModel& dataset, CopySpec& spec, Call& call) {
  const bool consolidated = dataset.consolidated && dataset.format != Format::n5;
  const bool zarr2 = dataset.format == Format::zarr2;
  ConsolidatedMetadataBuilder all;
  for (const auto& [path, group] : dataset.groups) {
    call.check();
    for (const auto& [name, document] : group_documents(path, dataset)) {
      const std::string key = join_path(path, name);
      (path.empty() ? spec.last_documents : spec.documents)
          .push_back({key, document_text(document, NonFinite::bare)});
      if (consolidated && (zarr2 || !path.empty())) all.add(zarr2 ? key : path, document);
    }
  }
  if (!consolidated) return;
  for (const NewArray& array : spec.arrays) {
    call.check();
    consolidate_array(array, all);
  }
  if (all.too_large()) {
    return dataset.warnings.add("", "has too much metadata for the copy to have it consolidated");
  }
  std::vector<NewDocument>& last = spec.last_documents;
  if (zarr2) {
    const std::string text =
        fmt::format("{{\"zarr_consolidated_format\": 1, \"metadata\": {}}}\n", all.text());
    last.insert(last.end() - 1, {kZarr2Consolidated, text});
    return;
  }
  std::string& root = last.back().text;
  root.insert(root.rfind("\n}"), fmt::format("{}{}}}", kInlineMetadata, all.text()));
}

std::string edit_groups(const NewDocument& document, std::string_view key, GroupEdit edit) {
  const std::string quoted = dump_json(key);
  const std::string_view text = document.text;
  const std::string_view name = base_name(document.key);
  if (text.find(quoted) == text.npos) return document.text;
  if (name == kZarr2Consolidated) return edit_entries(text, quoted, Format::zarr2, edit);
  if (name != kZarr3Node && name != kZarr2Attributes) return document.text;

  const std::size_t own_size = name == kZarr3Node ? text.find(kInlineMetadata) : text.npos;
  const bool consolidated = own_size != text.npos;
  std::string own = consolidated ? std::string(text.substr(0, own_size)) + "\n}\n" : document.text;
  Json node = parse_json(own);
  if (edit(parent_path(document.key), name == kZarr3Node ? node["attributes"] : node)) {
    own = document_text(node, NonFinite::bare);
  }
  if (!consolidated) return own;
  return own.substr(0, own.rfind("\n}")) +
         edit_entries(text.substr(own_size), quoted, Format::zarr3, edit);
}

void check_keys(const DatasetModel& dataset, const CopySpec& spec) {
  const auto refuse = [&](const std::string& key, std::string_view what) {
    fail(ErrorKind::invalid_argument,
         "{}: in {} this name is needed for {}. Rename it, or use another format.",
         dataset.name(key), format_name(dataset.format), what);
  };
  const auto check_names = [&](const std::string& key) {
    for (const std::string_view name : split(key, '/')) {
      if (is_reserved_name(name, dataset.format)) refuse(key, "metadata");
    }
  };
  std::map<std::string_view, const Metadata*> arrays;
  for (const NewArray& array : spec.arrays) {
    check_names(array.path);
    arrays.emplace(array.path, array.metadata.get());
  }
  for (const auto& [path, group] : dataset.groups) {
    if (!path.empty()) check_names(path);
  }
  for (const SideFile& file : spec.files) {
    // Attributes mean nothing in a folder that is no array or group.
    const std::string folder = parent_path(file.key);
    const bool stray = base_name(file.key) == kZarr2Attributes && !arrays.contains(folder) &&
                       !dataset.groups.contains(folder);
    check_names(stray ? folder : file.key);
    if (arrays.contains(file.key) || dataset.groups.contains(file.key))
      refuse(file.key, "a folder");
    for (std::string above = parent_path(file.key); !above.empty(); above = parent_path(above)) {
      const auto array = arrays.find(above);
      if (array == arrays.end()) continue;
      const std::string_view first = split(file.key.c_str() + above.size() + 1, '/').front();
      const bool is_chunk_key = array->second->keys.leading_c
                                    ? first == "c"
                                    : first.find_first_not_of("0123456789.") == first.npos;
      if (is_chunk_key) refuse(file.key, "chunks");
    }
  }
}

}  // namespace headrace::copying
