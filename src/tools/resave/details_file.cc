#include "tools/resave/details_file.h"

#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "base/json.h"
#include "base/os/os.h"
#include "base/os/paths.h"
#include "base/strings.h"
#include "engine/journal/start_decision.h"
#include "format/document.h"
#include "runtime/settings.h"
#include "store/open_store.h"

namespace headrace {
namespace {

// Normalises a path as Python's pathlib does: without "." parts, and without repeated or final
// slashes.
std::string normalise_path(std::string_view path) {
  const std::string slashed = os::with_slashes(path);
  std::string normalised = slashed.substr(0, os::root_size(slashed));
  for (const std::string_view part :
       split(std::string_view(slashed).substr(normalised.size()), '/')) {
    if (part.empty() || part == ".") continue;
    if (!normalised.empty() && !normalised.ends_with('/')) normalised += '/';
    normalised += part;
  }
  return normalised;
}

// Returns an array's key in a details file. That is its location, but in S3 only the object key.
std::string details_key(const Location& root, const std::string& path) {
  constexpr std::string_view kScheme = "s3://";
  const std::string name = member_location(root, path);
  return name.starts_with(kScheme) ? name.substr(name.find('/', kScheme.size()) + 1) : name;
}

struct DetailsLocation {
  std::shared_ptr<Store> store;
  std::string key;
  std::string name;
};

DetailsLocation locate_details(const Location& file) {
  const auto parent = parent_of(file);
  if (!parent) fail(ErrorKind::invalid_argument, "{}: is not a file", open_store(file)->name());
  std::shared_ptr<Store> store = open_store(parent->location);
  std::string name = store->name(parent->name);
  const auto found = store->folder() ? os::status(name) : std::nullopt;
  if (found && found->type != os::FileType::regular) {
    fail(ErrorKind::already_exists, "{}: is not a plain file. Name a JSON file for the details.",
         name);
  }
  return {std::move(store), parent->name, std::move(name)};
}

Shape listed_extents(const Json& list, std::string_view what) {
  if (!list.is_array()) fail(ErrorKind::damaged, "\"{}\" must be a list of numbers", what);
  Shape shape;
  for (const Json& extent : list) shape.push_back(as_integer(extent, what));
  return shape;
}

Blocks listed_blocks(const Json& entry) {
  Blocks blocks = {.chunks = listed_extents(member(entry, "chunks"), "chunks")};
  if (const Json* shards = find_member(entry, "shards"); shards != nullptr && !shards->empty()) {
    blocks.shards = listed_extents(*shards, "shards");
  }
  return blocks;
}

// Summarises keys for a message, such as "'a' and 2 more".
std::string first_and_more(const std::vector<std::string>& keys) {
  return fmt::format("'{}'{}", keys.front(),
                     keys.size() > 1 ? fmt::format(" and {} more", keys.size() - 1) : "");
}

}  // namespace

std::string member_location(const Location& root, const std::string& path) {
  if (root.url.find("://") != std::string::npos) return open_store(root)->name(path);
  return normalise_path(root.url + '/' + path);
}

DetailsFile::DetailsFile(const Location& file, Location source, Call& call)
    : source_(std::move(source)) {
  const DetailsLocation found = locate_details(file);
  name_ = found.name;
  const Document document = read_document(*found.store, found.key, call);
  if (!document) fail(ErrorKind::not_found, "{}: there is no such details file", name_);
  std::string context = name_;
  try {
    const Json all = parse_json(document.text);
    if (!all.is_object()) fail(ErrorKind::damaged, "must hold a JSON object");
    for (const auto& [key, entry] : all.items()) {
      context = fmt::format("{}: '{}'", name_, key);
      entries_[normalise_path(key)] = {key, listed_blocks(entry)};
    }
  } catch (const Error& error) {
    rethrow_with_name(context, error);
  }
}

const Blocks* DetailsFile::find(const std::string& path) {
  std::string key = details_key(source_, path);
  const auto found = entries_.find(normalise_path(key));
  if (found == entries_.end()) {
    missing_.push_back(std::move(key));
    return nullptr;
  }
  found->second.used = true;
  return &found->second.blocks;
}

void DetailsFile::check_use(const Call& call) const {
  std::vector<std::string> unused;
  for (const auto& [normalised, entry] : entries_) {
    if (!entry.used) unused.push_back(entry.key);
  }
  if (!missing_.empty() && unused.size() == entries_.size()) {
    fail(ErrorKind::not_found,
         "{}: has no entry for {}. Its keys must start with the input path as it is given here.",
         name_, first_and_more(missing_));
  }
  if (!missing_.empty()) {
    call.warn(fmt::format("{}: has no entry for {}, so the usual layout is used", name_,
                          first_and_more(missing_)));
  }
  if (!unused.empty()) {
    call.warn(fmt::format("{}: no level of an image matches {}", name_, first_and_more(unused)));
  }
}

void write_details(const std::vector<copying::NewArray>& arrays, const Location& source,
                   const Location& file, bool overwrite, Call& call) {
  const DetailsLocation target = locate_details(file);
  if (overlap(*open_store(source), *open_store(file))) {
    fail(ErrorKind::invalid_argument, "{}: lies within the input. Choose a name outside it.",
         target.name);
  }
  // Each array gets one line, which is easier to edit than a line for each number.
  std::string text = "{";
  for (const copying::NewArray& array : arrays) {
    const Metadata& metadata = *array.metadata;
    const auto shards = metadata.shards();
    text += fmt::format(R"({}  {}: {{"shape": [{}], "chunks": [{}], "shards": {}}})",
                        text.size() > 1 ? ",\n" : "\n", dump_json(details_key(source, array.path)),
                        fmt::join(metadata.grid.shape.to_shape(), ", "),
                        fmt::join(metadata.grid.chunks.to_shape(), ", "),
                        shards ? fmt::format("[{}]", fmt::join(*shards, ", ")) : "null");
  }
  text += "\n}\n";
  const Expect expect = overwrite ? Expect::anything() : Expect::same_as(nullptr);
  const DraftOptions options = {.durable = call.options().sync.value_or(settings().sync)};
  if (!write_document(*target.store, target.key, text, expect, options, call)) {
    fail(ErrorKind::already_exists, "{}: already exists. Use {} to replace it.", target.name,
         overwrite_option(call));
  }
}

}  // namespace headrace
