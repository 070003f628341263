#include "tools/resave/details.h"

#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "base/json.h"
#include "base/os/os.h"
#include "engine/journal/job_start.h"
#include "format/document.h"
#include "runtime/settings.h"
#include "store/open_store.h"
#include "tools/resave/spelling.h"

namespace headrace {
namespace {

struct DetailsFile {
  std::shared_ptr<Store> store;
  std::string key;
  std::string name;
};

DetailsFile locate_details(const Location& file) {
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

// Such as "'a' and 2 more".
std::string first_and_more(const std::vector<std::string>& keys) {
  return fmt::format("'{}'{}", keys.front(),
                     keys.size() > 1 ? fmt::format(" and {} more", keys.size() - 1) : "");
}

}  // namespace

Details::Details(const Location& file, Location source, Call& call) : source_(std::move(source)) {
  const DetailsFile found = locate_details(file);
  name_ = found.name;
  const Document document = read_document(*found.store, found.key, call);
  if (!document) fail(ErrorKind::not_found, "{}: there is no such details file", name_);
  std::string place = name_;
  try {
    const Json all = parse_json(document.text);
    if (!all.is_object()) fail(ErrorKind::damaged, "must hold a JSON object");
    for (const auto& [key, entry] : all.items()) {
      place = fmt::format("{}: '{}'", name_, key);
      entries_[tidy_path(key)] = {key, listed_blocks(entry)};
    }
  } catch (const Error& error) {
    fail_about(place, error);
  }
}

const Blocks* Details::find(const std::string& path) {
  std::string key = details_key(source_, path);
  const auto found = entries_.find(tidy_path(key));
  if (found == entries_.end()) {
    missing_.push_back(std::move(key));
    return nullptr;
  }
  found->second.used = true;
  return &found->second.blocks;
}

void Details::check_use(const Call& call) const {
  std::vector<std::string> unused;
  for (const auto& [tidy, entry] : entries_) {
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

void write_details(const std::vector<NewArray>& arrays, const Location& source,
                   const Location& file, bool overwrite, Call& call) {
  const DetailsFile target = locate_details(file);
  if (overlap(*open_store(source), *open_store(file))) {
    fail(ErrorKind::invalid_argument, "{}: lies within the input. Choose a name outside it.",
         target.name);
  }
  // A line for each array, which is easier to edit than a line for each number.
  std::string text = "{";
  for (const NewArray& array : arrays) {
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
