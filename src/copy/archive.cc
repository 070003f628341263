#include "copy/archive.h"

#include <nlohmann/json.hpp>

#include "format/new_array.h"
#include "format/zarr/zarr3.h"
#include "headrace/detail/url.h"
#include "node/archive_sink.h"
#include "store/open_store.h"

namespace headrace::copying {
namespace {

bool is_ozx(const Location& destination) { return archive_extension(destination.url) == ".ozx"; }

// Goes by the first array, since listing a whole plate for this would take long.
bool has_shards(const CopySource& source) {
  if (const auto* array = std::get_if<Array>(&source)) return array->shards().has_value();
  const auto* group = std::get_if<Group>(&source);
  if (group == nullptr) return false;
  // The copy itself reports members that cannot be opened.
  const auto members = group->members(1, {}, [](const auto& /*path*/, const auto& /*error*/) {});
  return !members.empty() &&
         std::visit([](const auto& node) { return has_shards(node); }, members.front().node);
}

// Empty unless the root is an OME-Zarr group in Zarr v3.
std::string ome_version_of_root(const CopySpec& spec) {
  const auto root = std::ranges::find(spec.last_documents, kZarr3Node, &NewDocument::key);
  if (root == spec.last_documents.end()) return "";
  const Json document = parse_json(root->text);
  const Json* found = &document;
  for (const char* key : {"attributes", "ome", "version"}) {
    found = find_member(*found, key);
    if (found == nullptr) return "";
  }
  return found->is_string() ? found->get<std::string>().substr(0, 40) : "";
}

// Readers of zip archives take a backslash for a slash.
void refuse_backslash(const std::string& key, const Location& destination) {
  if (key.find('\\') == std::string::npos) return;
  fail(ErrorKind::unsupported,
       "{}: an archive cannot hold the name '{}', which has a backslash. Use a name that ends in "
       ".zarr.",
       open_store(destination)->name(), key);
}

}  // namespace

bool makes_archive(const Location& destination, const CopyOptions& options) {
  return !options.at && !archive_extension(destination.url).empty();
}

CopyOptions with_archive_defaults(const CopySource& source, const Location& destination,
                                  CopyOptions options) {
  const std::string name = open_store(destination)->name();
  Layout& layout = options.layout;
  if (layout.format.empty()) layout.format = "zarr3";
  const Format format = choose_format(layout.format, name);
  if (format == Format::npy) {
    fail(ErrorKind::invalid_argument,
         "{}: an archive holds Zarr or N5. Use a name that ends in .npy.", name);
  }
  if (!is_ozx(destination)) return options;
  if (format != Format::zarr3) {
    fail(ErrorKind::invalid_argument,
         "{}: an .ozx file holds OME-Zarr 0.5 or later, in Zarr v3. Use a name that ends in .zip.",
         name);
  }
  if (!options.pyramid && !std::holds_alternative<Group>(source)) options.pyramid = {.levels = 1};
  if (layout.shards.rule == Blocking::Rule::keep && !has_shards(source)) {
    layout.shards = Blocking::Rule::automatic;
  }
  return options;
}

std::unique_ptr<Sink> make_archive_sink(const CopySpec& spec, const Location& destination,
                                        Store& staging, Call& call) {
  std::string comment;
  if (const std::string version = ome_version_of_root(spec); !version.empty()) {
    Json json;
    json["ome"]["version"] = version;
    json["ome"]["zipFile"]["centralDirectory"]["jsonFirst"] = true;
    comment = dump_json(json);
  } else if (is_ozx(destination)) {
    fail(ErrorKind::invalid_argument,
         "{}: an .ozx file holds OME-Zarr, which {} is not. Use a name that ends in .zip.",
         open_store(destination)->name(), spec.source);
  }
  std::uint64_t values_size = 0;
  for (const NewArray& array : spec.arrays) {
    refuse_backslash(array.path, destination);
    values_size += array.metadata->grid.shape.product() * array.metadata->type.size;
  }
  for (const SideFile& file : spec.files) {
    refuse_backslash(file.key, destination);
    values_size += file.size;
  }
  return archive_sink(destination, staging, values_size, std::move(comment), call);
}

}  // namespace headrace::copying
