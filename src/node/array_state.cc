#include "node/array_state.h"

#include <algorithm>

#include <array>
#include "base/os/os.h"
#include "format/node.h"
#include "format/npy/npy.h"
#include "format/open_file.h"
#include "node/sink.h"
#include "store/open_store.h"
#include "view/assemble.h"

namespace headrace {
namespace {

// Returns the node's path if it is a local .npy file, or if nothing is there, since a copy may be
// making such a file.
std::optional<std::string> npy_path(const Node& node) {
  if (node.metadata) return local_npy_path(*node.metadata);
  const auto path = node.store->folder();
  return path && !os::status(*path) ? path : std::nullopt;
}

bool is_absent_path(const Store& store) {
  const auto path = store.folder();
  return path && !os::status(*path);
}

// Throws if the folder holds arrays in a format of its own, which a zarr Store can show.
void refuse_other_store_format(Store& store, Call& call) {
  constexpr std::string_view kIcechunk =
      "an Icechunk repository. In Python, open a session with icechunk and give session.store.";
  constexpr std::array<std::pair<std::string_view, std::string_view>, 3> kMarkers = {{
      {"repo", kIcechunk},
      {"refs/branch.main/ref.json", kIcechunk},
      {"manifest.ocdbt",
       "an OCDBT database. In Python, open the array with TensorStore and give that to copy()."},
  }};
  for (const auto& [key, what] : kMarkers) {
    std::array<std::byte, 3> magic{};
    try {
      if (!store.open(key, {.head = magic}, call)) continue;
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::interrupted) throw;
      continue;
    }
    const std::string_view start = as_text(magic);
    if (start == "ICE" || start.starts_with("{\"") || start == "\x0c\xdb\x3a")
      fail(ErrorKind::unsupported, "{}: cannot be opened by its path, since it is {}", store.name(),
           what);
  }
}

[[noreturn]] void fail_no_array(Store& store, Call& call) {
  refuse_unfinished(store, call);
  fail_not_found(store, "array", call);
}

// Whether the journal belongs to a copy, or a part of one, that makes a new array or group.
bool creates_new_node(const FoundJournal& journal) {
  return journal.key.starts_with(JournalName::for_new_array().staging);
}

}  // namespace

void refuse_unfinished(const Store& store, const std::vector<FoundJournal>& journals) {
  const auto first = std::ranges::find_if(journals, creates_new_node);
  if (first == journals.end()) return;
  const JournalRecord& record = first->record;
  if (first->key != JournalName::for_new_array().key() || record.source.ends_with(" parts")) {
    fail(ErrorKind::unfinished,
         "{}: is an unfinished copy from {}. Run the parts that have not ended to finish it.",
         store.name(), record.source);
  }
  fail(ErrorKind::unfinished,
       "{}: is an unfinished copy from {} ({}). Run that copy again to finish it.", store.name(),
       record.source, describe_progress(record.finished, record.objects));
}

void refuse_unfinished(Store& store, Call& call) {
  const auto path = store.folder();
  const auto staging = path && is_absent_path(store) ? staging_beside(*path) : nullptr;
  refuse_unfinished(store, find_journals(staging ? *staging : store, call));
}

void fail_not_found(Store& store, std::string_view wanted, Call& call) {
  refuse_other_store_format(store, call);
  if (is_absent_path(store) || (!store.folder() && has_container_extension(store.name()))) {
    fail(ErrorKind::not_found, "{}: does not exist", store.name());
  }
  fail(ErrorKind::not_found,
       "{}: no {} was found here (no zarr.json, .zarray, attributes.json or TIFF file)",
       store.name(), wanted);
}

Metadata require_array(Store& store, Call& call) {
  if (auto metadata = read_metadata(store, call)) return std::move(*metadata);
  fail_no_array(store, call);
}

Node require_array(const Location& location, Call& call) {
  Node node = assemble(open_node(location, call), with_absolute_url(location), call);
  if (node.group) refuse_group(node, call);
  if (!node.metadata) fail_no_array(*node.store, call);
  return node;
}

void require_writable(const Array::State& state) {
  if (state.mode == Array::Mode::read_write) return;
  fail(ErrorKind::permission, "{}: was opened read-only. Open it with mode \"r+\" to change it.",
       state.store->name());
}

void require_writable_format(const Store& store, const Metadata& metadata) {
  if (!metadata.locator && !metadata.view && !store.read_only()) return;
  if (metadata.view && metadata.format == Format::zarr3) {
    fail(ErrorKind::permission,
         "{}: has a rectilinear grid, which can only be read. A copy of it can be changed.",
         store.name());
  }
  if (!local_npy_path(metadata)) {
    fail(ErrorKind::permission, "{}: can only be read. Copy it to Zarr to change it.",
         store.name());
  }
  if (!metadata.codecs.codecs().empty()) {
    fail(ErrorKind::unsupported,
         "{}: has records with padding or big-endian fields, which can only be read. A copy of it "
         "can be changed.",
         store.name());
  }
}

std::string local_folder_near(const Node& node) {
  const auto file = node.metadata ? local_npy_path(*node.metadata) : std::nullopt;
  const std::string path = file.value_or(node.store->folder().value_or(""));
  const auto found = path.empty() ? std::nullopt : os::status(path);
  return found && found->type != os::FileType::folder ? os::parent(path) : path;
}

std::vector<FoundJournal> unfinished_copies(const Node& node, Call& call) {
  const auto path = npy_path(node);
  const std::shared_ptr<Store> store = path ? staging_beside(*path) : node.store;
  std::vector<FoundJournal> found = find_journals(*store, call);
  for (FoundJournal& journal : found) {
    if (path) journal.key = store->name(journal.key);
  }
  return found;
}

}  // namespace headrace
