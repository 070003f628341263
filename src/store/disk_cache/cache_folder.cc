#include "store/disk_cache/cache_folder.h"

#include <charconv>
#include <random>

#include "base/fail.h"
#include "base/fingerprint.h"

namespace headrace {
namespace {

// Another format gets another folder.
constexpr std::string_view kCacheFolderName = "headrace-chunks-1";
constexpr std::size_t kEntryNameSize = 16;
// The lock is held for a few system calls, so the pause before another attempt is short.
constexpr auto kCacheLockPause = std::chrono::microseconds(200);

// What a file takes on the usual file systems.
std::uint64_t size_on_disk(std::uint64_t size) { return round_up<std::uint64_t>(size, 4 * kKiB); }

}  // namespace

CacheFolder::CacheFolder(const std::string& path, std::optional<std::uint64_t> capacity, Call& call)
    : path_(fmt::format("{}/{}", os::absolute(path), kCacheFolderName)),
      count_path_(path_ + "/size"),
      boot_(fingerprint(os::boot_id())),
      opened_ns_(now_ns()) {
  const os::FileSystem disk = os::file_system(path_);
  networked_ = disk.networked;
  const FileLock held = lock(call);
  const std::uint64_t used = count(INT64_MIN, call).bytes;
  capacity_ = capacity.value_or((disk.free_bytes + used) / 2);
  // The files of the count and of the lock.
  capacity_ -= std::min(capacity_, 2 * size_on_disk(1));
}

std::int64_t CacheFolder::now_ns() {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

std::string CacheFolder::path_of(std::uint64_t entry) const {
  return fmt::format("{}/{:02x}/{:016x}", path_, entry % kSubfolders, entry);
}

void CacheFolder::for_each_entry(std::uint64_t subfolder, bool with_size,
                                 FunctionRef<void(std::uint64_t, std::uint64_t)> visit) const {
  os::list_folder(os::parent(path_of(subfolder)), with_size, [&](const os::FolderEntry& found) {
    std::uint64_t entry = 0;
    std::from_chars(found.name.data(), found.name.data() + found.name.size(), entry, 16);
    if (found.status.type == os::FileType::regular && entry % kSubfolders == subfolder &&
        found.name == fmt::format("{:0{}x}", entry, kEntryNameSize)) {
      visit(entry, found.status.size);
    }
    return true;
  });
}

std::vector<std::uint64_t> CacheFolder::some_entries(std::uint64_t subfolder,
                                                     std::size_t max_count) const {
  // Reservoir sampling.
  std::vector<std::uint64_t> entries;
  std::minstd_rand random(static_cast<std::uint32_t>(os::random_number()));
  std::size_t seen = 0;
  for_each_entry(subfolder, /*with_size=*/false, [&](std::uint64_t entry, std::uint64_t /*size*/) {
    if (++seen <= max_count) return entries.push_back(entry);
    if (const std::size_t place = random() % seen; place < max_count) entries[place] = entry;
  });
  return entries;
}

FileLock CacheFolder::lock(Call& call) const {
  // The chunks may come from a private bucket. Someone may also have deleted the folder.
  os::make_folders(path_, /*owner_only=*/true);
  for (;; call.sleep(kCacheLockPause)) {
    if (auto held = FileLock::try_take(count_path_, networked_)) return std::move(*held);
  }
}

std::optional<CacheFolder::Count> CacheFolder::read_count() const {
  const auto file = os::File::open(count_path_);
  Count found;
  if (!file || file->read(0, std::as_writable_bytes(std::span(&found, 1))) != sizeof found ||
      found.boot != boot_) {
    return std::nullopt;
  }
  return found;
}

void CacheFolder::write_count(const Count& count) const {
  auto file = os::File::open(count_path_, os::File::Use::update);
  if (!file) file = os::File::create(count_path_);
  if (file) file->write(0, std::as_bytes(std::span(&count, 1)));
}

CacheFolder::Count CacheFolder::count(std::int64_t since_ns, Call& call) const {
  if (const auto known = read_count(); known && known->counted_ns >= since_ns) return *known;
  Count found = {boot_, std::max(now_ns(), since_ns)};
  for (std::uint64_t subfolder = 0; subfolder < kSubfolders; ++subfolder) {
    call.check();
    for_each_entry(subfolder, /*with_size=*/true, [&](std::uint64_t /*entry*/, std::uint64_t size) {
      found.bytes += size_on_disk(size);
    });
  }
  write_count(found);
  return found;
}

bool CacheFolder::can_hold(std::uint64_t size) const { return size_on_disk(size) <= capacity_; }

bool CacheFolder::has_room(std::uint64_t size, Call& call) const {
  const auto fits = [&](const Count& used) {
    return can_hold(size) && used.bytes <= capacity_ - size_on_disk(size);
  };
  const auto known = read_count();
  if (known && (fits(*known) || known->counted_ns >= opened_ns_)) return fits(*known);
  const FileLock held = lock(call);
  return fits(count(opened_ns_, call));
}

std::optional<os::File> CacheFolder::create(std::uint64_t entry, std::uint64_t size,
                                            Call& call) const {
  const std::string path = path_of(entry);
  const FileLock held = lock(call);
  Count used = count(INT64_MIN, call);
  used.bytes += size_on_disk(size);
  if (used.bytes > capacity_ || os::status(path)) return std::nullopt;
  write_count(used);
  auto file = os::File::create(path);
  if (!file) {
    os::make_folders(os::parent(path));
    file = os::File::create(path);
  }
  if (file) file->resize(size);
  return file;
}

void CacheFolder::remove(std::uint64_t entry, Call& call) const {
  const std::string path = path_of(entry);
  if (!os::status(path)) return;
  const FileLock held = lock(call);
  Count used = count(INT64_MIN, call);
  const auto status = os::status(path);
  if (!status) return;
  os::remove_file(path);
  used.bytes -= std::min(used.bytes, size_on_disk(status->size));
  write_count(used);
}

}  // namespace headrace
