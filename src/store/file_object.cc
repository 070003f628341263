#include "store/file_object.h"

#include <array>
#include <mutex>
#include <utility>
#include <vector>

#include "base/fail.h"
#include "base/fingerprint.h"
#include "base/per_process.h"

namespace headrace {
namespace {

// Whether the file was modified within the current tick of its file system's clock, so that a
// replacement could get the same time. A tick is a few milliseconds on most file systems, and up to
// two seconds (FAT) on those whose times have no fraction of a millisecond.
bool is_recently_modified(const os::FileStatus& file) {
  using std::chrono::nanoseconds;
  const nanoseconds now = std::chrono::system_clock::now().time_since_epoch();
  const bool coarse_clock = file.modified_ns % 1'000'000 == 0;
  const nanoseconds tick = std::chrono::milliseconds(coarse_clock ? 2000 : 20);
  return file.modified_ns > (now - tick).count();
}

}  // namespace

// One bucket of a hash table of the FileObjects that are open on network file systems.
struct FileObject::OpenFileList {
  std::mutex mutex;  // Guards `objects`, and is held while one of those files is opened or changed.
  std::vector<FileObject*> objects;
};

FileObject::OpenFileList& FileObject::open_list_for(const FileLocation& location) {
  // Enough buckets that threads which work on different files seldom wait for one another.
  auto& all = per_process<std::array<OpenFileList, 1024>>();
  return all[fingerprint(location.network_name) % all.size()];
}

std::unique_ptr<FileObject> FileObject::open(const FileLocation& location) {
  OpenFileList* const open_list = location.networked() ? &open_list_for(location) : nullptr;
  const auto lock =
      open_list != nullptr ? std::unique_lock(open_list->mutex) : std::unique_lock<std::mutex>();
  auto file = os::File::open(location.path);
  if (!file) return nullptr;
  auto object = std::make_unique<FileObject>(location, std::move(*file));
  if (open_list != nullptr) {
    open_list->objects.push_back(object.get());
    object->open_list_ = open_list;
  }
  return object;
}

void FileObject::with_handles_closed(const FileLocation& location, FunctionRef<void()> change) {
  if (!location.networked()) return change();
  OpenFileList& open = open_list_for(location);
  const std::scoped_lock lock(open.mutex);
  for (FileObject* object : open.objects) {
    if (object->location_.network_name != location.network_name) continue;
    object->closing_ = true;
    const std::scoped_lock exclude_readers(object->mutex_);
    object->file_.reset();
  }
  change();
}

FileObject::FileObject(FileLocation location, os::File file)
    : location_(std::move(location)),
      status_(file.status()),
      recently_modified_(is_recently_modified(status_)),
      file_(std::move(file)) {}

FileObject::~FileObject() {
  if (open_list_ == nullptr) return;
  const std::scoped_lock lock(open_list_->mutex);
  std::erase(open_list_->objects, this);
  file_.reset();
}

std::string FileObject::version() const {
  if (recently_modified_) return {};
  return fmt::format("{} {} {} {}", status_.device, status_.number, status_.size,
                     status_.modified_ns);
}

void FileObject::with_file(FunctionRef<void(const os::File&)> use) const {
  if (!closing_) {
    std::shared_lock lock(mutex_, std::defer_lock);
    if (location_.networked()) lock.lock();
    if (file_) return use(*file_);
  }
  fail(ErrorKind::changed, "{}: was replaced or erased while it was being read", location_.path);
}

void FileObject::read(std::uint64_t offset, MutableBytes out, Call& call) const {
  call.counters().read_requests += 1;
  call.counters().bytes_read += out.size();
  const auto start = Clock::now();
  with_file([&](const os::File& file) {
    if (file.read(offset, out) == out.size()) return;
    fail(ErrorKind::changed, "{}: was cut short while it was being read", location_.path);
  });
  call.cache_misses().note_read(out.size(), Clock::now() - start);
}

void FileObject::read_ahead(ByteRange range) const {
  with_file([&](const os::File& file) { file.read_ahead(range); });
}

void FileObject::drop_cached() const noexcept {
  const std::shared_lock lock(mutex_);
  if (file_) file_->drop_cached({});
}

void FileObject::refresh_size() {
  with_file([&](const os::File& file) { status_.size = file.status().size; });
}

bool FileObject::keep_lock_if_current(std::optional<FileLock> lock) {
  if (!lock) return false;
  try {
    os::FileStatus own;
    // On FAT a file's number changes with its name, so status_ may be out of date.
    with_file([&](const os::File& file) { own = file.status(); });
    const auto now = open(location_);
    if (!now || !now->status_.same_file(own)) return false;
    // A file server does not know that the file is open here, and may reuse its number.
    if (location_.networked() && now->status_.modified_ns != status_.modified_ns) return false;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::changed) throw;
    return false;
  }
  lock_ = std::move(lock);
  return true;
}

bool FileObject::try_lock_for_write() {
  return lock_ ? lock_->still_held()
               : keep_lock_if_current(FileLock::try_take(location_.path, location_.networked()));
}

bool FileObject::lock_for_write(const Expect& expect, Call& call) {
  const auto lock = [&] {
    return lock_ ? std::exchange(lock_, std::nullopt) : lock_for_change(location_, expect, call);
  };
  return keep_lock_if_current(lock()) && lock_->still_held();
}

std::optional<FileLock> lock_for_change(const FileLocation& location, const Expect& expect,
                                        Call& call) {
  for (;; call.sleep(std::chrono::milliseconds(1))) {
    auto lock = FileLock::try_take(location.path, location.networked());
    if (lock || !expect.wait_for_lock) return lock;
  }
}

}  // namespace headrace
