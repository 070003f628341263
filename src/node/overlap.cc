#include "node/overlap.h"

#include <algorithm>

#include "base/fail.h"
#include "base/os/os.h"
#include "format/member.h"
#include "format/node.h"
#include "headrace/detail/unfinished.h"
#include "node/parent_group.h"
#include "store/open_store.h"

namespace headrace {
namespace {

// Not hidden, since web servers often keep hidden files to themselves. And always the same, so that
// the next run removes what a killed one has left.
constexpr const char* kProbeKey = "headrace-probe";

bool holds_node(Store& store, Call& call) {
  try {
    return find_node(store, call) != NodeKind::none;
  } catch (const Error& error) {
    // The copy comes to the same fault, and overwrites nothing then.
    if (error.kind() == ErrorKind::interrupted) throw;
    return false;
  }
}

bool shows(Store& store, const std::string& key, const std::string& text, Call& call) {
  try {
    std::string found(text.size(), '\0');
    return store.open(key, {.head = std::as_writable_bytes(std::span(found))}, call) &&
           found == text;
  } catch (const Error& error) {
    // Servers refuse in many ways what they do not have.
    if (error.kind() == ErrorKind::interrupted) throw;
    return false;
  }
}

// Whether the destination is the source, lies above it, or lies in it.
bool shows_from(const Location& source, const Location& destination, const std::string& text,
                Call& call) {
  const std::shared_ptr<Store> own = open_store(source);
  const auto above = [&](const Ancestor& place) {
    return shows(*place.store, kProbeKey, text, call);
  };
  const auto within = [&](const Ancestor& place) {
    return shows(*own, join_path(place.path, kProbeKey), text, call);
  };
  return shows(*own, kProbeKey, text, call) ||
         std::ranges::any_of(ancestors_of(source, AncestorsUpTo::root), above) ||
         std::ranges::any_of(ancestors_of(anchored(destination), AncestorsUpTo::root), within);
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
  if (spared_folder(source, target).empty()) {
    return overlap(source, target) || (through_links && links_into(source, target));
  }
  // We write no links to a staging folder, and one that is there may lead to what is erased.
  const auto folder = source.folder();
  return through_links && folder && holds_link(*folder);
}

}  // namespace

std::string spared_folder(const Store& source, const Store& target) {
  const std::string identity = source.identity();
  std::string name = identity.substr(identity.rfind('/') + 1);
  if (!name.starts_with(kStagedPrefix)) return "";
  const std::string root = target.identity();
  if (identity != root + (root.ends_with('/') ? "" : "/") + name) return "";
  // Any other path to it may lead through a link or a folder that overwriting erases.
  if (source.folder() && source.name() != target.name(name)) return "";
  return name;
}

void require_apart(const Store& source, const Store& target, bool through_links) {
  if (!endangers_source(source, target, through_links)) return;
  fail(ErrorKind::invalid_argument,
       "the source {} and the destination {} overlap. Copy to another place.", source.name(),
       target.name());
}

void require_no_alias(const Location& source, const Location& destination, Call& call) {
  const std::shared_ptr<Store> own = open_store(source);
  const std::shared_ptr<Store> target = open_store(destination);
  require_apart(*own, *target, true);
  if (!spared_folder(*own, *target).empty() || !holds_node(*target, call)) return;
  const std::string text = fmt::format("{:016x}", os::random_number());
  static_cast<void>(write_document(*target, kProbeKey, text, Expect::anything(), {}, call));
  const auto erase = [&] {
    Call last(std::chrono::seconds(10));
    static_cast<void>(target->erase(kProbeKey, {.waits = true}, last));
  };
  bool found = false;
  try {
    found = shows_from(anchored(source), destination, text, call);
  } catch (const Error&) {
    erase();
    throw;
  }
  erase();
  if (!found) return;
  fail(
      ErrorKind::invalid_argument,
      "the source {} and the destination {} overlap, under different names. Copy to another place.",
      own->name(), target->name());
}

}  // namespace headrace
