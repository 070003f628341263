#include "format/zip/directory.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <optional>

#include "base/checksum.h"
#include "base/fail.h"
#include "base/os/os.h"
#include "base/per_process.h"
#include "runtime/settings.h"
#include "store/open_store.h"

namespace headrace::zip {
namespace {

constexpr std::size_t kMinRecordSize = 46;
constexpr std::size_t kMaxDirectorySize = 2 * kGiB;
// A directory up to this size is read under any memory limit.
constexpr std::size_t kAlwaysAllowedSize = 256 * kKiB;
// Memory for the buffer that reads the directory, and for code that has yet to be paged in.
constexpr std::size_t kMargin = 6 * kMiB;

struct OpenDirectories {
  std::mutex mutex;  // Guards by_version.
  std::map<std::string, std::weak_ptr<const Directory>> by_version;
};

// Throws unless the directory fits the memory limit. Its stored size bounds what we keep of it,
// except for names that grow when they are converted to UTF-8.
void require_memory(const PinnedFile& archive, const EndRecord& end, const Call& call) {
  const std::uint64_t size = end.directory.size;
  if (size > kMaxDirectorySize) {
    fail(ErrorKind::unsupported, "{}: has a zip directory of over 2 GiB, which is not supported",
         archive.name());
  }
  if (size <= kAlwaysAllowedSize) return;
  const RunOptions& options = call.options();
  const std::uint64_t needed = size + kMargin + (options.whole_process ? os::resident_memory() : 0);
  if (needed <= options.memory.value_or(settings().memory)) return;
  fail(ErrorKind::memory,
       "{}: has {} entries, and holding its directory needs at least {} MiB. Raise the memory "
       "limit.",
       archive.name(), end.entries, ceil_div<std::uint64_t>(needed, kMiB) + 1);
}

// Normalises an entry's name: joins its parts with '/', and drops those that are empty or ".".
// Returns nothing if a part is "..".
std::optional<std::string> to_key(std::string_view name) {
  std::string key;
  for (std::size_t start = 0, end = 0; start < name.size(); start = end + 1) {
    end = std::min(name.find_first_of("/\\", start), name.size());
    const std::string_view part = name.substr(start, end - start);
    if (part == "..") return std::nullopt;
    if (part.empty() || part == ".") continue;
    if (!key.empty()) key += '/';
    key += part;
  }
  return key;
}

// Whether this is a file that macOS or Windows adds to folders.
bool is_desktop_file(std::string_view key) {
  const std::string_view name = key.substr(key.rfind('/') + 1);
  return key.starts_with("__MACOSX/") || key.find("/__MACOSX/") != std::string_view::npos ||
         name.starts_with("._") || name == ".DS_Store" || name == "Thumbs.db" ||
         name == "desktop.ini";
}

}  // namespace

std::shared_ptr<const Directory> Directory::read(const PinnedFile& archive, Call& call) {
  std::vector<std::byte> tail(std::min<std::uint64_t>(archive.size(), kTailSize));
  archive.object(call)->read(archive.size() - tail.size(), tail, call);
  const std::string version =
      fmt::format("{} {} {}", identity_of(archive), archive.version(), crc32(tail));
  auto& open = per_process<OpenDirectories>();
  std::unique_lock lock(open.mutex);
  if (auto known = open.by_version[version].lock()) return known;
  std::erase_if(open.by_version, [](const auto& item) { return item.second.expired(); });
  lock.unlock();

  auto directory = std::make_shared<Directory>();
  directory->collect(archive, tail, call);
  directory->sort();
  directory->find_common_folder();
  lock.lock();
  open.by_version[version] = directory;
  return directory;
}

void Directory::collect(const PinnedFile& archive, Bytes tail, Call& call) {
  const EndRecord end = find_end_record(archive, tail, call);
  require_memory(archive, end, call);
  // Growing would hold two copies for a moment, while pages that stay unused cost nothing.
  files_.reserve(end.directory.size / kMinRecordSize);
  const std::size_t keys_capacity = end.directory.size + kMiB;
  keys_.reserve(keys_capacity);
  bool warned = false;
  const auto add = [&](const Record& record) {
    const auto key = to_key(record.name);
    if (!key && !std::exchange(warned, true)) {
      call.warn(
          fmt::format("{}: entries such as '{:.80}' could lead outside it, so they are ignored",
                      archive.name(), record.name));
    }
    if (!key || key->empty() || record.is_folder || is_desktop_file(*key)) return;
    if (key->size() > UINT16_MAX || keys_.size() + key->size() > keys_capacity) {
      fail(ErrorKind::unsupported, "{}: the names of its entries are too long", archive.name());
    }
    files_.push_back({.info = record.info,
                      .key_start = static_cast<std::uint32_t>(keys_.size()),
                      .key_size = static_cast<std::uint16_t>(key->size()),
                      .is_link = record.is_link,
                      .encrypted = record.encrypted,
                      .absolute = record.name[0] == '/' || record.name[0] == '\\',
                      .header_size_certain = record.header_size_certain});
    keys_ += *key;
    has_links_ |= record.is_link;
  };
  for_each_record(archive, end, tail, add, call);
}

void Directory::sort() {
  // Among equal keys, the entry that counts comes first: the latest, except that an absolute name
  // never hides a relative one.
  std::ranges::sort(files_, [&](const File& a, const File& b) {
    if (const int order = key(a).compare(key(b)); order != 0) return order < 0;
    return a.absolute != b.absolute ? b.absolute : a.key_start > b.key_start;
  });
  const auto repeats = std::ranges::unique(files_, {}, [&](const File& file) { return key(file); });
  files_.erase(repeats.begin(), repeats.end());
  header_sizes_ = std::vector<std::atomic<std::uint16_t>>(files_.size());
  for (const File& file : files_) {
    if (file.header_size_certain) header_size(file) = file.info.likely_header_size;
  }
}

void Directory::find_common_folder() {
  const bool all_absolute = std::ranges::all_of(files_, [](const File& f) { return f.absolute; });
  const auto counts = [&](const File& file) { return all_absolute || !file.absolute; };
  if (files_.empty()) return;
  const std::string_view first = key(*std::ranges::find_if(files_, counts));
  const std::string_view last = key(*std::find_if(files_.rbegin(), files_.rend(), counts));
  const std::string_view common(first.begin(), std::ranges::mismatch(first, last).in1);
  common_folder_ = common.substr(0, common.rfind('/') + 1);
}

const Directory::File* Directory::find(std::string_view wanted) const {
  const auto found =
      std::ranges::lower_bound(files_, wanted, {}, [&](const File& file) { return key(file); });
  return found != files_.end() && key(*found) == wanted ? &*found : nullptr;
}

std::span<const Directory::File> Directory::starting_with(std::string_view prefix) const {
  const auto start = [&](const File& file) { return key(file).substr(0, prefix.size()); };
  const auto found = std::ranges::equal_range(files_, prefix, {}, start);
  return {found.begin(), found.end()};
}

const Directory::File* Directory::link_above(std::string_view wanted) const {
  if (!has_links_) return nullptr;
  for (std::size_t end = wanted.find('/'); end != wanted.npos; end = wanted.find('/', end + 1)) {
    const File* const file = find(wanted.substr(0, end));
    if (file != nullptr && file->is_link) return file;
  }
  return nullptr;
}

}  // namespace headrace::zip
