#include "format/tiff/file_set.h"

#include <algorithm>
#include <numeric>

#include "base/fail.h"
#include "base/fingerprint.h"

namespace headrace::tiff {
namespace {

// Fewer files than this are opened one by one, since they may be a small part of a large folder.
constexpr std::size_t kMinFilesToList = 8;

}  // namespace

FileSet::FileSet(std::shared_ptr<Store> store, std::vector<std::string> keys)
    : store_(std::move(store)),
      keys_(std::move(keys)),
      by_key_(keys_.size()),
      versions_(keys_.size()) {
  std::iota(by_key_.begin(), by_key_.end(), 0);
  std::ranges::sort(by_key_, {}, [&](std::uint32_t file) { return std::string_view(keys_[file]); });
}

PinnedFile FileSet::open(std::int64_t file, Call& call) const {
  PinnedFile opened = open_required(store_, keys_[file], call);
  const std::uint64_t version = fingerprint(opened.version()) | 1;
  if (std::uint64_t first = 0;
      !versions_[file].compare_exchange_strong(first, version) && first != version) {
    fail(ErrorKind::changed, "{}: has changed since it was opened. Open it again.", name(file));
  }
  return opened;
}

void FileSet::list_objects(Visitor visit, Call& call) const {
  std::vector<bool> seen(keys_.size());
  const auto key_of = [&](std::uint32_t file) { return std::string_view(keys_[file]); };
  const auto on_entry = [&](const Entry& entry) {
    for (const std::uint32_t file : std::ranges::equal_range(by_key_, entry.key, {}, key_of)) {
      seen[file] = true;
      visit(file, entry.size, entry.version);
    }
    return true;
  };
  if (keys_.size() >= kMinFilesToList) {
    const std::string_view folder = folder_of(key_of(0));
    static_cast<void>(
        store_->list({.prefix = folder, .recursive = false, .details = true}, on_entry, call));
  }
  for (std::int64_t file = 0; file < size(); ++file) {
    if (seen[file]) continue;
    call.check();
    if (const auto object = store_->open(keys_[file], {}, call))
      visit(file, object->size(), object->tag());
  }
}

PinnedFile open_required(const std::shared_ptr<Store>& store, const std::string& key, Call& call) {
  std::optional<PinnedFile> file = PinnedFile::open(store, key, call);
  if (!file) {
    fail(ErrorKind::damaged, "{}: is missing, and is part of a series of TIFF files",
         store->name(key));
  }
  return std::move(*file);
}

void refuse_missing_page(const PinnedFile& file, std::int64_t pages, std::int64_t wanted) {
  fail(ErrorKind::damaged, "{}: has {} pages, but the OME-XML needs {} (interrupted write?)",
       file.name(), pages, wanted + 1);
}

}  // namespace headrace::tiff
