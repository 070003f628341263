#include "node/overlap.h"

#include <algorithm>

#include "base/fail.h"
#include "base/os/os.h"
#include "format/member.h"
#include "format/node.h"
#include "headrace/detail/externally_written_copy.h"
#include "node/group_view.h"
#include "node/parent_group.h"
#include "store/open_store.h"

namespace headrace {
namespace {

// The name is not hidden, since web servers often do not serve hidden files. It is always the same,
// so that the next run removes what a killed one has left.
constexpr const char* kProbeKey = "headrace-probe";
// Long enough for a slow store, but it bounds the delay after an interrupt.
constexpr auto kProbeCleanupTimeout = std::chrono::seconds(10);

// Whether the store has an array or a group that overwriting would erase.
bool holds_node(Store& store, Call& call) {
  try {
    return find_node(store, call) != NodeKind::none;
  } catch (const Error& error) {
    // The copy will meet the same error, and then overwrites nothing.
    if (error.kind() == ErrorKind::interrupted) throw;
    return false;
  }
}

// Whether the store has an object at `key` that starts with `text`.
bool has_probe(Store& store, const std::string& key, const std::string& text, Call& call) {
  try {
    std::string found(text.size(), '\0');
    return store.open(key, {.head = std::as_writable_bytes(std::span(found))}, call) &&
           found == text;
  } catch (const Error& error) {
    // Servers report a missing key with many different errors.
    if (error.kind() == ErrorKind::interrupted) throw;
    return false;
  }
}

// Whether the probe shows that the destination is the source, lies above it, or lies in it.
bool finds_probe_from(const Location& source, const Location& destination, const std::string& text,
                      Call& call) {
  const std::shared_ptr<Store> source_store = open_store(source);
  const auto above = [&](const Ancestor& place) {
    return has_probe(*place.store, kProbeKey, text, call);
  };
  const auto within = [&](const Ancestor& place) {
    return has_probe(*source_store, join_path(place.path, kProbeKey), text, call);
  };
  return has_probe(*source_store, kProbeKey, text, call) ||
         std::ranges::any_of(ancestors_of(source, AncestorsUpTo::root), above) ||
         std::ranges::any_of(ancestors_of(with_absolute_url(destination), AncestorsUpTo::root),
                             within);
}

bool holds_link(const std::string& folder) {
  bool found = false;
  os::list_folder(folder, false, [&](const os::FolderEntry& entry) {
    found = entry.is_link || (entry.status.type == os::FileType::folder &&
                              holds_link(fmt::format("{}/{}", folder, entry.name)));
    return !found;
  });
  return found;
}

bool endangers_source(const Store& source, const Store& target, bool through_links) {
  if (preserved_staging_folder(source, target).empty()) {
    return overlap(source, target) || (through_links && links_into(source, target));
  }
  // We never put a link into a staging folder, and one that is there may lead to what is erased.
  const auto folder = source.folder();
  return through_links && folder && holds_link(*folder);
}

}  // namespace

std::string preserved_staging_folder(const Store& source, const Store& target) {
  const std::string identity = source.identity();
  std::string name = identity.substr(identity.rfind('/') + 1);
  if (!name.starts_with(kStagedPrefix)) return "";
  const std::string root = target.identity();
  if (identity != root + (root.ends_with('/') ? "" : "/") + name) return "";
  // Any other path to it may lead through a link or a folder that overwriting erases.
  if (source.folder() && source.name() != target.name(name)) return "";
  return name;
}

void require_no_overlap(const Store& source, const Store& target, bool through_links) {
  const auto check_source = [&](const Location& own) {
    require_no_overlap(*open_store(own), target, through_links);
  };
  if (source.for_each_source(check_source)) return;
  if (!endangers_source(source, target, through_links)) return;
  fail(ErrorKind::invalid_argument,
       "the source {} and the destination {} overlap. Copy to another place.", source.name(),
       target.name());
}

void require_no_alias(const ArrayOrGroup& source, const Location& destination, Call& call) {
  const Store& source_store = store_of(source);
  const std::shared_ptr<Store> target = open_store(destination);
  require_no_overlap(source_store, *target, /*through_links=*/true);
  if (!preserved_staging_folder(source_store, *target).empty() || !holds_node(*target, call))
    return;
  const std::string text = fmt::format("{:016x}", os::random_number());
  static_cast<void>(write_document(*target, kProbeKey, text, Expect::anything(), {}, call));
  const auto erase = [&] {
    // With a call of its own, so that the probe is also removed after an interrupt.
    Call cleanup(kProbeCleanupTimeout);
    static_cast<void>(target->erase(kProbeKey, {.wait_for_lock = true}, cleanup));
  };
  bool found = false;
  try {
    for_each_source(source, [&](const Location& own) {
      found = found || finds_probe_from(own, destination, text, call);
    });
  } catch (const Error&) {
    erase();
    throw;
  }
  erase();
  if (!found) return;
  fail(
      ErrorKind::invalid_argument,
      "the source {} and the destination {} overlap, under different names. Copy to another place.",
      source_store.name(), target->name());
}

}  // namespace headrace
