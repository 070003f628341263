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

// File times move on in ticks: of a few milliseconds, or on some file systems of seconds.
bool is_young(const os::FileStatus& file) {
  using std::chrono::nanoseconds;
  const nanoseconds now = std::chrono::system_clock::now().time_since_epoch();
  const nanoseconds tick = std::chrono::milliseconds(file.modified_ns % 1'000'000 == 0 ? 2000 : 20);
  return file.modified_ns > (now - tick).count();
}

}  // namespace

// The open objects of some files on network file systems.
struct FileObject::OpenOnNetwork {
  std::mutex mutex;  // Guards `objects`, and is held while one of those files is opened or changed.
  std::vector<FileObject*> objects;
};

FileObject::OpenOnNetwork& FileObject::open_beside(const FilePlace& place) {
  // Enough that threads which work on different files seldom wait for one another.
  auto& all = per_process<std::array<OpenOnNetwork, 1024>>();
  return all[fingerprint(place.network_name) % all.size()];
}

std::unique_ptr<FileObject> FileObject::open(const FilePlace& place) {
  OpenOnNetwork* const others = place.networked() ? &open_beside(place) : nullptr;
  const auto lock =
      others != nullptr ? std::unique_lock(others->mutex) : std::unique_lock<std::mutex>();
  auto file = os::File::open(place.path);
  if (!file) return nullptr;
  auto object = std::make_unique<FileObject>(place, std::move(*file));
  if (others != nullptr) {
    others->objects.push_back(object.get());
    object->listed_in_ = others;
  }
  return object;
}

void FileObject::while_closed(const FilePlace& place, FunctionRef<void()> change) {
  if (!place.networked()) return change();
  OpenOnNetwork& open = open_beside(place);
  const std::scoped_lock lock(open.mutex);
  for (FileObject* object : open.objects) {
    if (object->place_.network_name != place.network_name) continue;
    object->closing_ = true;
    const std::scoped_lock readers_out(object->mutex_);
    object->file_.reset();
  }
  change();
}

FileObject::FileObject(FilePlace place, os::File file)
    : place_(std::move(place)),
      status_(file.status()),
      young_(is_young(status_)),
      file_(std::move(file)) {}

FileObject::~FileObject() {
  if (listed_in_ == nullptr) return;
  const std::scoped_lock lock(listed_in_->mutex);
  std::erase(listed_in_->objects, this);
  file_.reset();
}

std::string FileObject::version() const {
  if (young_) return {};
  return fmt::format("{} {} {} {}", status_.device, status_.number, status_.size,
                     status_.modified_ns);
}

void FileObject::with_file(FunctionRef<void(const os::File&)> use) const {
  if (!closing_) {
    std::shared_lock lock(mutex_, std::defer_lock);
    if (place_.networked()) lock.lock();
    if (file_) return use(*file_);
  }
  fail(ErrorKind::changed, "{}: was replaced or erased while it was being read", place_.path);
}

void FileObject::read(std::uint64_t offset, MutableBytes out, Call& call) const {
  call.counters().read_requests += 1;
  call.counters().bytes_read += out.size();
  with_file([&](const os::File& file) {
    if (file.read(offset, out) == out.size()) return;
    fail(ErrorKind::changed, "{}: was cut short while it was being read", place_.path);
  });
}

void FileObject::measure_again() {
  with_file([&](const os::File& file) { status_.size = file.status().size; });
}

bool FileObject::keep_if_current(std::optional<FileLock> lock) {
  if (!lock) return false;
  try {
    os::FileStatus own;
    // On FAT a file's number changes with its name, so it is asked for anew.
    with_file([&](const os::File& file) { own = file.status(); });
    const auto now = open(place_);
    if (!now || !now->status_.same_file(own)) return false;
    // A server does not know that the file is open here, and may give its number to the next.
    if (place_.networked() && now->status_.modified_ns != status_.modified_ns) return false;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::changed) throw;
    return false;
  }
  lock_ = std::move(lock);
  return true;
}

bool FileObject::try_hold() {
  return lock_ ? lock_->still_held()
               : keep_if_current(FileLock::try_take(place_.path, place_.networked()));
}

bool FileObject::hold(const Expect& expect, Call& call) {
  const auto lock = [&] {
    return lock_ ? std::exchange(lock_, std::nullopt) : lock_for_change(place_, expect, call);
  };
  return keep_if_current(lock()) && lock_->still_held();
}

std::optional<FileLock> lock_for_change(const FilePlace& place, const Expect& expect, Call& call) {
  for (;; call.sleep(std::chrono::milliseconds(1))) {
    auto lock = FileLock::try_take(place.path, place.networked());
    if (lock || !expect.waits) return lock;
  }
}

}  // namespace headrace
