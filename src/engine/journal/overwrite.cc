#include "engine/journal/overwrite.h"

#include <utility>

#include "format/n5/n5.h"
#include "format/node.h"
#include "format/zarr/zarr2.h"
#include "format/zarr/zarr3.h"
#include "store/change_counter.h"

namespace headrace {
namespace {

// Bounds how long this run can erase the work of another that has taken over.
constexpr auto kOwnerCheckInterval = std::chrono::milliseconds(200);
// As many as S3 erases with one request.
constexpr std::size_t kKeysPerErasure = 1000;
// Erasing more keys than these, most of which were never stored, would take hours.
constexpr std::int64_t kMostBlindErasures = 10'000'000;

// For a store whose listing may leave objects out. An old chunk that stayed would show through
// wherever the new array has only fill, so each key that the new arrays can have is erased.
void erase_unlisted(Store& store, const WriteIntent& intent, Call& call) {
  std::vector<std::string> keys;
  const auto add = [&](std::string key) {
    keys.push_back(std::move(key));
    if (keys.size() == kKeysPerErasure) store.erase_keys(std::exchange(keys, {}), call);
  };
  const auto add_documents = [&](const std::string& folder) {
    for (const char* name : {kZarr3Node, kZarr2Array, kZarr2Group, kZarr2Attributes, kN5Attributes})
      add(folder + name);
  };
  const auto add_array = [&](const Metadata& array) {
    if (!array.keys.folder.empty()) add_documents(array.keys.folder);
    const std::int64_t objects = array.grid.objects_along.product();
    if (objects > kMostBlindErasures) {
      call.warn(store.name() +
                ": has too many chunks to erase each, so the server's listing is trusted");
      return;
    }
    for (std::int64_t number = 0; number < objects; ++number) add(array.key(number));
  };
  add_documents("");
  if (intent.each_array) intent.each_array(add_array);
  store.erase_keys(keys, call);
}

}  // namespace

void erase_old_contents(Store& store, const WriteIntent& intent, Journal& journal, bool sync,
                        Call& call) {
  const ScopedChange changing;
  const JournalName name = intent.journal_name();
  const std::string journal_key = name.key();
  auto last_check = Clock::now();
  for (const bool metadata_only : {true, false}) {
    const auto is_erased = [&](std::string_view key) {
      if (Clock::now() - last_check > kOwnerCheckInterval) {
        journal.check_owner(call);
        last_check = Clock::now();
      }
      const std::string_view top = key.substr(0, key.find('/'));
      return key != journal_key && top != name.staging && top != intent.spared &&
             (!metadata_only || is_node_key(key));
    };
    store.erase_folder("", is_erased, call);
    if (sync && !store.sync_all()) store.sync_keys({&journal_key, 1});
  }
  if (!store.traits().lists_consistently) erase_unlisted(store, intent, call);
  journal.end_clearing();
  // A bucket limits how often one object is written, so there the first progress carries the news.
  if (!store.remote()) journal.save(call);
}

}  // namespace headrace
