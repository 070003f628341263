// Invariants of the file store:
// - A draft is a hidden temporary file, and its commit is one rename. So a reader sees the old or
//   the new object, never a mixture, and a killed process leaves only temporary and lock files.
// - Whoever replaces or erases an object holds its FileLock. A conditional commit checks under that
//   lock that the path still names the expected file, so no other writer can come between the check
//   and the rename.
// - Three changes take no lock: the unconditional commit of an uncontended draft, the creation of a
//   new file on a local disk by a rename that refuses to replace, and erase_folder().
// - Readers take no FileLock. On a network file system a name can be absent for a moment while it
//   is replaced, so a reader that finds no file but a lock file waits briefly before it says
//   "absent".
// - A commit is not durable by itself. For that, the caller runs sync_drafts() before the commit,
//   and sync_keys(), which syncs the folders, after it.
#include "store/file_store.h"

#include <algorithm>
#include <atomic>
#include <set>
#include <unordered_map>
#include <vector>

#include "base/fail.h"
#include "base/fingerprint.h"
#include "base/os/os.h"
#include "base/os/paths.h"
#include "store/file_object.h"
#include "store/write_behind.h"

namespace headrace {
namespace {

// From this many files on, one sync of the file system is cheaper than a sync of each.
constexpr std::size_t kSyncAllThreshold = 32;
// Below this, a direct write waits longer for the disk than a copy to the page cache takes.
constexpr std::size_t kMinDirectWrite = 512 * kKiB;
// A draft reserves disk space ahead of its writes once it has this size: a quarter more, up to the
// second number. A smaller one would lose more than it gains, because freeing the surplus can wait
// for the disk, as it does on a file system that is mounted with `discard`.
constexpr std::uint64_t kMinPreallocatedSize = 32 * kMiB;
constexpr std::uint64_t kMaxPreallocation = 16 * kMiB;
// On a network file system, a file may be replaced between its opening and the first read, and is
// then opened again. The limit only ends the loop for a file that never stops changing.
constexpr int kMaxOpenAttempts = 50;
// How long a name may be absent because a writer on a network file system is replacing its file.
constexpr auto kMaxReplacementWait = std::chrono::milliseconds(250);

std::string join(std::string_view folder, std::string_view name) {
  if (folder.empty() || name.empty()) return std::string(folder.empty() ? name : folder);
  std::string path(folder);
  if (!path.ends_with('/')) path += '/';
  return path += name;
}

void sync_path(const std::string& path) {
  if (const auto file = os::File::open(path)) file->sync();
}

// Runs `change` under the file's lock. Returns false if the lock cannot be had, if `expect` names
// an object that has been replaced, or if `change` returns false.
bool change_under_lock(const FileLocation& location, const Expect& expect, Call& call,
                       FunctionRef<bool()> change) {
  if (expect.object != nullptr)
    return static_cast<FileObject*>(expect.object)->lock_for_write(expect, call) && change();
  const auto lock = lock_for_change(location, expect, call);
  return lock && change();
}

class FileDraft final : public Draft {
 public:
  FileDraft(FileLocation location, const std::string& folder, const DraftOptions& options)
      : location_(std::move(location)),
        temporary_path_(fmt::format("{}/.{:016x}.partial", folder, os::random_number())),
        durable_(options.durable),
        evicts_(options.durable && !options.keep_cached),
        uncontended_(options.uncontended),
        direct_(options.direct) {
    file_ = os::File::create(temporary_path_);
    if (!file_) {
      os::make_folders(folder);
      file_ = os::File::create(temporary_path_);
    }
    if (!file_) fail(ErrorKind::io, "{}: cannot create a file in this folder", folder);
  }

  ~FileDraft() override {
    try {
      if (!committed_) os::remove_file(temporary_path_);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a stray file harms no reader.
    }
  }

  void write(std::uint64_t offset, Bytes data) override {
    HEADRACE_ASSERT(file_);
    if (direct_ && write_direct(offset, data)) return;
    preallocate_for({offset, data.size()});
    file_->write(offset, data);
    if (durable_) write_behind(*file_, {offset, data.size()}, evicts_);
  }

  void seal() override {
    if (!file_) return;
    if (preallocated_ > 0) {
      if (const std::uint64_t size = file_->status().size; size < preallocated_)
        file_->resize(size);
    }
    file_->close();
    file_.reset();
  }

  // With `already_synced`, it only evicts the draft from the page cache.
  void sync(bool already_synced) const {
    if (already_synced && !evicts_) return;
    const auto file = os::File::open(temporary_path_);
    if (!file) return;
    if (!already_synced) file->sync();
    if (evicts_) file->drop_cached({});
  }

  bool commit(const Expect& expect, Call& call) override {
    seal();
    committed_ = move_into_place(expect, call);
    return committed_;
  }

 private:
  void preallocate_for(ByteRange write) {
    std::uint64_t start = preallocated_;
    const std::uint64_t end = write.end() + std::min(write.offset / 4, kMaxPreallocation);
    if (write.end() < kMinPreallocatedSize || write.end() <= start ||
        !preallocated_.compare_exchange_strong(start, end))
      return;
    // ext4 writes a file out before it replaces another, unless the file was preallocated. Without
    // a sync, only that keeps a power cut from destroying both versions.
    if (durable_ || !os::status(location_.path)) file_->preallocate({start, end - start});
  }

  // Writes the whole pages of `data` past the page cache, and its two ends normally. Returns false
  // if the data is too short or misaligned, or the file system has no direct I/O.
  bool write_direct(std::uint64_t offset, Bytes data) const {
    const auto address = reinterpret_cast<std::uintptr_t>(data.data());
    if (data.size() < kMinDirectWrite || (address - offset) % os::kDirectIoAlignment != 0)
      return false;
    const std::size_t head = round_up<std::uint64_t>(offset, os::kDirectIoAlignment) - offset;
    const std::size_t pages =
        (data.size() - head) / os::kDirectIoAlignment * os::kDirectIoAlignment;
    if (!file_->write_direct(offset + head, data.subspan(head, pages))) return false;
    file_->write(offset, data.first(head));
    file_->write(offset + head + pages, data.subspan(head + pages));
    return true;
  }

  bool move_into_place(const Expect& expect, Call& call) const {
    const auto replace = [&] { return rename(/*replace=*/true) == os::Renamed::done; };
    if (uncontended_ && !expect.conditional) return replace();
    // A new file needs no lock where the system refuses to replace. On a network file system, a
    // name may be absent only because another writer is just replacing it.
    if (expect.object == nullptr && !location_.networked()) {
      const os::Renamed result = rename(/*replace=*/false);
      if (result == os::Renamed::done) return true;
      if (result == os::Renamed::target_exists && expect.conditional) return false;
    }
    return change_under_lock(location_, expect, call, [&] {
      if (!expect.conditional || expect.object != nullptr) return replace();
      // The key must hold nothing. Where a rename cannot check that, the lock makes it safe to
      // look.
      const os::Renamed result = rename(/*replace=*/false);
      if (result != os::Renamed::unsupported) return result == os::Renamed::done;
      return !FileObject::open(location_) && replace();
    });
  }

  os::Renamed rename(bool replace) const {
    const std::string& path = location_.path;
    os::Renamed result = os::Renamed::done;
    const auto move = [&] {
      result = os::rename(temporary_path_, path, replace);
      if (result != os::Renamed::no_folder) return;
      os::make_folders(os::parent(path));
      result = os::rename(temporary_path_, path, replace);
    };
    if (replace) {
      FileObject::with_handles_closed(location_, move);
    } else {
      move();
    }
    if (result == os::Renamed::no_folder) fail(ErrorKind::io, "{}: its folder is gone", path);
    return result;
  }

  const FileLocation location_;
  const std::string temporary_path_;
  const bool durable_;
  const bool evicts_;
  const bool uncontended_;
  const bool direct_;
  std::optional<os::File> file_;
  std::atomic<std::uint64_t> preallocated_ = 0;
  bool committed_ = false;
};

class FolderClaim final : public Claim {
 public:
  explicit FolderClaim(FileLock lock) : lock_(std::move(lock)) {}

 private:
  FileLock lock_;
};

class FileStore final : public Store {
 public:
  explicit FileStore(const std::string& root) : root_(os::absolute(root)) {}
  ~FileStore() override { delete network_root_.load(); }

  std::string name(std::string_view key) const override { return join(root_, key); }
  std::string identity() const override { return os::canonical(root_); }
  std::optional<std::string> folder() const override { return root_; }

  std::unique_ptr<Object> open(std::string_view key, const OpenOptions& options,
                               Call& call) override {
    const FileLocation location = location_of(key);
    for (int attempt = 1;; ++attempt) {
      try {
        return open_once(location, options, call);
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::changed || attempt == kMaxOpenAttempts) throw;
      }
    }
  }

  bool list(const ListOptions& options, FunctionRef<bool(const Entry&)> visit,
            Call& call) override {
    const std::size_t slash = options.prefix.rfind('/');
    const std::string top(slash == std::string_view::npos ? "" : options.prefix.substr(0, slash));
    if (!os::can_list(path_of(top))) return false;
    std::vector<os::FileStatus> links;
    list_below(top, options, visit, links, call);
    return true;
  }

  std::unique_ptr<Draft> draft(std::string_view key, const DraftOptions& options,
                               Call& /*call*/) override {
    const FileLocation location = location_of(key);
    return std::make_unique<FileDraft>(
        location, options.staging.empty() ? os::parent(location.path) : name(options.staging),
        options);
  }

  bool erase(std::string_view key, const Expect& expect, Call& call) override {
    const FileLocation location = location_of(key);
    if (expect.object == nullptr) {
      if (!find(location, call)) return true;
      if (expect.conditional) return false;
    }
    return change_under_lock(location, expect, call, [&] {
      FileObject::with_handles_closed(location, [&] { os::remove_file(location.path); });
      return true;
    });
  }

  void erase_folder(std::string_view folder, FunctionRef<bool(std::string_view)> should_erase,
                    Call& call) override {
    os::list_folder(path_of(folder), /*with_status=*/false, [&](const os::FolderEntry& entry) {
      call.check();
      const std::string key = join(folder, entry.name);
      if (entry.status.type == os::FileType::folder && !entry.is_link) {
        erase_folder(key, should_erase, call);
      } else if (FileLock::is_lock_file(entry.name)) {
        if (should_erase(key)) FileLock::remove_if_abandoned(name(key), networked());
      } else if (should_erase(key)) {
        const FileLocation location = {name(key), network_name(key)};
        FileObject::with_handles_closed(location, [&] { os::remove_file(location.path); });
      }
      return true;
    });
    if (!folder.empty() && should_erase(folder)) os::remove_folder(name(folder));
  }

  void sync_drafts(std::span<Draft* const> drafts) override {
    const bool synced = drafts.size() >= kSyncAllThreshold && sync_all();
    for (const Draft* draft : drafts) static_cast<const FileDraft*>(draft)->sync(synced);
  }

  void sync_keys(std::span<const std::string> keys) override {
    // Any folder above a key may be new, including the root and its parents.
    std::set<std::string> folders;
    for (const std::string& key : keys) {
      std::string path = os::parent(name(key));
      while (path.size() >= root_.size() && folders.insert(path).second) path = os::parent(path);
    }
    if (folders.size() >= kSyncAllThreshold && sync_all()) return;
    for (const std::string& path : folders) sync_path(path);
    if (keys.empty() || parents_synced_) return;
    for (std::string path = os::parent(root_); os::can_write_in(path) && os::can_list(path);
         path = os::parent(path)) {
      sync_path(path);
    }
    parents_synced_ = true;
  }

  bool sync_all() override { return os::sync_file_system(root_); }

  std::unique_ptr<Claim> claim(std::string_view staging, Call& call) override {
    // A lock file lies beside what it locks. The root's parent may not be writable, so the root is
    // locked through a name inside it.
    auto lock = FileLock::take_unless_in_use(path_of(staging.empty() ? ".root" : staging),
                                             networked(), call);
    if (!lock) return nullptr;
    os::make_folders(path_of(staging));
    return std::make_unique<FolderClaim>(std::move(*lock));
  }

 private:
  std::string path_of(std::string_view key) const {
    check_file_key(root_, key);
    return name(key);
  }

  // The canonical root on a network file system, and empty on a local disk.
  const std::string& network_root() const {
    const std::string* known = network_root_.load();
    if (known != nullptr) return *known;
    auto found =
        std::make_unique<const std::string>(os::file_system(root_).networked ? identity() : "");
    return network_root_.compare_exchange_strong(known, found.get()) ? *found.release() : *known;
  }

  bool networked() const { return !network_root().empty(); }
  std::string network_name(std::string_view key) const {
    return networked() ? join(network_root(), key) : "";
  }
  FileLocation location_of(std::string_view key) const { return {path_of(key), network_name(key)}; }

  // Opens the file, or returns null. On a network file system, replacing a file that another
  // process has open hides it for a moment, so this keeps trying while a writer's lock exists.
  static std::unique_ptr<FileObject> find(const FileLocation& location, Call& call) {
    auto object = FileObject::open(location);
    if (object || !location.networked()) return object;
    const auto end = Clock::now() + kMaxReplacementWait;
    while (FileLock::exists(location.path) && Clock::now() < end) {
      if (auto replacement = FileObject::open(location)) return replacement;
      call.sleep(std::chrono::milliseconds(2));
    }
    return FileObject::open(location);
  }

  static std::unique_ptr<Object> open_once(const FileLocation& location, const OpenOptions& options,
                                           Call& call) {
    auto object = find(location, call);
    if (!object) return nullptr;
    if (!object->is_regular())
      fail(ErrorKind::damaged, "{}: should be a file, but is not", location.path);
    const std::size_t size = std::min<std::uint64_t>(options.head.size(), object->size());
    if (size > 0) {
      object->read(options.from_end ? object->size() - size : 0, options.head.first(size), call);
      // A stream may have added chunks to this shard, and to the index that was just read.
      if (!options.from_end && size < object->size()) object->refresh_size();
    }
    return object;
  }

  // `links` holds the targets of the symbolic links that led here, to detect cycles. Returns false
  // once `visit` has.
  bool list_below(const std::string& folder, const ListOptions& options,
                  FunctionRef<bool(const Entry&)> visit, std::vector<os::FileStatus>& links,
                  Call& call) const {
    bool keep_going = true;
    os::list_folder(name(folder), options.details, [&](const os::FolderEntry& found) {
      call.check();
      const std::string key = join(folder, found.name);
      if (!key.starts_with(options.prefix) || FileLock::is_lock_file(found.name)) return true;
      const os::FileStatus& status = found.status;
      const bool is_folder = status.type == os::FileType::folder;
      if (!is_folder || !options.recursive) {
        const std::string version =
            options.details ? fmt::format("{}-{}", status.modified_ns, status.size) : "";
        keep_going = visit({key, is_folder, status.size, version});
      } else if (!found.is_link) {
        keep_going = list_below(key, options, visit, links, call);
      } else if (std::ranges::none_of(links, [&](auto& seen) { return seen.same_file(status); })) {
        links.push_back(status);
        keep_going = list_below(key, options, visit, links, call);
        links.pop_back();
      }
      return keep_going;
    });
    return keep_going;
  }

  const std::string root_;
  std::atomic<bool> parents_synced_ = false;
  // Null until it is first needed. An atomic, because a forked child could find a mutex held.
  mutable std::atomic<const std::string*> network_root_ = nullptr;
};

}  // namespace

void check_file_key(const std::string& root, std::string_view key) {
  const std::string objection = os::invalid_key_reason(key);
  if (objection.empty()) return;
  fail(ErrorKind::invalid_argument, "{}: {}. Rename it.", join(root, key), objection);
}

void check_file_keys(const std::string& root, std::span<const std::string_view> keys) {
  for (const std::string_view key : keys) check_file_key(root, key);
  const bool case_sensitive = os::folded("a") != os::folded("A");
  if (case_sensitive) return;
  std::unordered_map<std::uint64_t, std::string_view> seen;
  for (std::string_view path : keys) {
    while (!path.empty()) {
      const auto [other, is_new] = seen.emplace(fingerprint(os::folded(path)), path);
      if (other->second != path) {
        fail(ErrorKind::invalid_argument,
             "{}: cannot hold both '{}' and '{}', since this system does not tell capitals from "
             "small letters. Rename one, or copy them one by one.",
             root, other->second, path);
      }
      const std::size_t slash = path.rfind('/');
      path = path.substr(0, is_new && slash != std::string_view::npos ? slash : 0);
    }
  }
}

std::shared_ptr<Store> open_file_store(const std::string& root) {
  return std::make_shared<FileStore>(root);
}

}  // namespace headrace
