#include "ops/alias.h"

#include <algorithm>

#include "base/fail.h"
#include "base/os.h"
#include "format/member.h"
#include "format/node.h"
#include "ops/group/ancestry.h"
#include "ops/select.h"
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
  return shows(*own, kProbeKey, text, call) || std::ranges::any_of(ancestors_of(source), above) ||
         std::ranges::any_of(ancestors_of(anchored(destination)), within);
}

}  // namespace

void require_no_alias(const Location& source, const Location& destination, Call& call) {
  const std::shared_ptr<Store> own = open_store(source);
  const std::shared_ptr<Store> target = open_store(destination);
  require_apart(*own, *target, true);
  if (!staged_name(*own).empty() || !holds_node(*target, call)) return;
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
