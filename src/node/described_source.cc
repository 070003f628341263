#include "headrace/detail/description.h"

#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "base/json.h"
#include "format/new_array.h"
#include "format/zarr/zarr_json.h"
#include "node/array_state.h"
#include "node/group_view.h"
#include "node/open.h"
#include "store/read_only_store.h"
#include "view/array_view.h"

namespace headrace {
namespace {

// A handle needs a location, which a copy compares with its destination. Nothing is stored there.
constexpr std::string_view kDescribedRoot = "memory://.headrace-described/";

// Gives a described array or group its name in messages.
class DescribedStore final : public EmptyStore {
 public:
  explicit DescribedStore(std::string path) : path_(std::move(path)) {}

  std::string name(std::string_view key) const override {
    return join_path(join_path("the source", path_), key);
  }
  std::string identity() const override { return join_path("described:", path_); }

 private:
  std::string path_;
};

void check_described_path(const SourceDescription& description, const std::string& path) {
  if (description.arrays.contains(path) && description.groups.contains(path)) {
    fail(ErrorKind::invalid_argument, "'{:.200}' is both an array and a group. Rename one.", path);
  }
  if (path.empty()) return;
  if (!is_member_path(path)) {
    fail(ErrorKind::invalid_argument, "'{:.200}' cannot be a name in Zarr. Rename it.", path);
  }
  if (!description.groups.contains(std::string(path_above(path)))) {
    fail(ErrorKind::invalid_argument, "'{:.200}' lies in no group of the source", path);
  }
}

// Returns the attributes as Metadata holds them. Unlike a new array's, they keep NaN unquoted, as
// xarray needs it.
std::string described_attributes(const std::string& text) {
  const Json attributes = parse_json(text);
  return attributes_text(&attributes);
}

Metadata described_metadata(ArraySpec spec, const std::string& name, const Call& call) {
  const std::string attributes = std::exchange(spec.attributes, "{}");
  // A list is fitted to a format only by the copy, which knows the destination's.
  const bool listed = spec.layout.codec.starts_with('[');
  const std::string list = listed ? std::exchange(spec.layout.codec, "keep") : "";
  Metadata metadata;
  try {
    metadata = new_metadata(spec, Format::zarr3, call);
  } catch (const Error&) {
    // The codec may come from the array that the values were computed from, and be one that we can
    // only read.
    spec.layout.codec = "keep";
    metadata = new_metadata(spec, Format::zarr3, call);
  }
  try {
    if (listed) set_codecs(metadata, list);
  } catch (const Error& error) {
    call.warn(fmt::format("{} gets the default codec in place of its own: {}", name, error.what()));
  }
  metadata.attributes = described_attributes(attributes);
  return metadata;
}

Location described_location(const std::string& path) { return std::string(kDescribedRoot) + path; }

Array described_array(const std::string& path, const ArraySpec& spec, const Array& values,
                      const Call& call) {
  const auto store = std::make_shared<DescribedStore>(path);
  try {
    const Array model = array_handle(described_location(path), store,
                                     described_metadata(spec, store->name(""), call));
    return make_view(model, model.state().metadata, tree_of(values));
  } catch (const Error& error) {
    rethrow_with_name(store->name(""), error);
  }
}

Group described_group(const std::string& path, const std::string& attributes) {
  return Group(std::make_shared<Group::State>(
      Group::State{.location = described_location(path),
                   .mode = Group::Mode::read,
                   .store = std::make_shared<DescribedStore>(path),
                   .metadata = {.attributes = described_attributes(attributes)}}));
}

}  // namespace

ArrayOrGroup describe_source(const SourceDescription& description, const RunOptions& run) {
  const Call call(run);
  // In the order of their paths, each group comes before its members, as a Tree needs.
  std::map<std::string, ArrayOrGroup> members;
  for (const auto& [path, spec] : description.arrays) {
    check_described_path(description, path);
    members.emplace(path, described_array(path, spec, description.values.at(path), call));
  }
  for (const auto& [path, attributes] : description.groups) {
    check_described_path(description, path);
    members.emplace(path, described_group(path, attributes));
  }
  // Every member lies in a group, so the first is the root.
  if (members.empty()) fail(ErrorKind::invalid_argument, "the source has no array or group");
  if (description.groups.empty()) return members.begin()->second;
  TreeListing listing;
  for (auto& [path, node] : members) listing.nodes.push_back({path, std::move(node)});
  return group_view(std::move(listing), DescribedStore("").name(""));
}

std::string described_path(const Array& array) {
  const std::string& url = array.location().url;
  HEADRACE_ASSERT(url.starts_with(kDescribedRoot));
  return url.substr(kDescribedRoot.size());
}

}  // namespace headrace
