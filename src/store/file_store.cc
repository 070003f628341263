#include "store/file_store.h"

#include <algorithm>
#include <atomic>
#include <set>
#include <unordered_map>
#include <vector>

#include "base/fail.h"
#include "base/fingerprint.h"
#include "base/os.h"
#include "base/os_paths.h"

namespace headrace {
namespace {

// From this many files on, one sync of the file system is cheaper than a sync of each.
constexpr std::size_t kSyncAllFrom = 32;
// A durable draft sends its bytes to the disk in steps, and waits for those far behind.
constexpr std::uint64_t kWriteBackStep = 8 * kMiB;
constexpr std::uint64_t kWriteBackLag = 4 * kWriteBackStep;
// Below this, a direct write waits longer for the disk than a copy to the page cache takes.
constexpr std::size_t kShortestDirectWrite = 512 * kKiB;

std::string join(std::string_view folder, std::string_view name) {
  if (folder.empty() || name.empty()) return std::string(folder.empty() ? name : folder);
  std::string path(folder);
  if (!path.ends_with('/')) path += '/';
  return path += name;
}

bool is_at(const os::FileStatus& file, const std::string& path) {
  const auto now = os::status(path);
  return now && now->same_file(file);
}

void sync_path(const std::string& path) {
  if (const auto file = os::File::open(path)) file->sync();
}

// Holding the file open keeps its bytes, and keeps its inode number from being used again.
class FileObject final : public Object {
 public:
  explicit FileObject(os::File file) : file_(std::move(file)), status_(file_.status()) {}

  const os::FileStatus& status() const { return status_; }
  std::uint64_t size() const override { return status_.size; }
  std::string tag() const override { return std::to_string(status_.modified_ns); }

  void read(std::uint64_t offset, MutableBytes out, Call& call) const override {
    call.counters().read_requests += 1;
    call.counters().bytes_read += out.size();
    if (file_.read(offset, out) != out.size()) {
      fail(ErrorKind::changed, "{}: was cut short while it was being read", file_.path());
    }
  }

  void measure_again() { status_.size = file_.status().size; }

  // On FAT a file's number changes with its name, so it is asked for anew.
  bool try_hold() override { return file_.try_lock() && is_at(file_.status(), file_.path()); }

 private:
  os::File file_;
  os::FileStatus status_;
};

// Runs `change` while no other writer can replace or erase the file at `path`. Whoever does either
// holds that file's own lock, so there are no lock files to leave behind. `change` is told whether
// a file is there, and says whether it went ahead.
bool change_file(const std::string& path, const Expect& expect, FunctionRef<bool(bool)> change) {
  if (expect.conditional) {
    if (expect.object == nullptr) return change(false);
    return expect.object->try_hold() && change(true);
  }
  auto file = os::File::open(path, os::File::Use::lock);
  if (!file) return change(false);
  FileObject current(std::move(*file));
  return current.try_hold() && change(true);
}

class FileDraft final : public Draft {
 public:
  FileDraft(std::string path, const std::string& folder, const DraftOptions& options)
      : path_(std::move(path)),
        spool_(fmt::format("{}/.{:016x}.partial", folder, os::random_number())),
        durable_(options.durable),
        uncontended_(options.uncontended),
        direct_(options.direct) {
    file_ = os::File::create(spool_);
    if (!file_) {
      os::make_folders(folder);
      file_ = os::File::create(spool_);
    }
    if (!file_) fail(ErrorKind::io, "{}: cannot create a file in this folder", folder);
  }

  ~FileDraft() override {
    try {
      if (!committed_) os::remove_file(spool_);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a stray spool harms no reader.
    }
  }

  void write(std::uint64_t offset, Bytes data) override {
    HEADRACE_ASSERT(file_);
    if (direct_ && write_direct(offset, data)) return;
    file_->write(offset, data);
    const std::uint64_t from = offset / kWriteBackStep * kWriteBackStep;
    const std::uint64_t to = (offset + data.size()) / kWriteBackStep * kWriteBackStep;
    if (!durable_ || to == from) return;
    file_->start_write_back({from, to - from});
    if (to > kWriteBackLag) file_->await_write_back({0, to - kWriteBackLag});
  }

  void seal() override {
    if (file_) file_->close();
    file_.reset();
  }

  void sync() const { sync_path(spool_); }

  bool commit(const Expect& expect, Call& /*call*/) override {
    seal();
    committed_ = uncontended_ && !expect.conditional
                     ? rename(true)
                     : change_file(path_, expect, [&](bool present) { return rename(present); });
    return committed_;
  }

 private:
  bool write_direct(std::uint64_t offset, Bytes data) const {
    const auto address = reinterpret_cast<std::uintptr_t>(data.data());
    if (data.size() < kShortestDirectWrite || (address - offset) % os::kDirectUnit != 0)
      return false;
    const std::size_t head = round_up<std::uint64_t>(offset, os::kDirectUnit) - offset;
    const std::size_t pages = (data.size() - head) / os::kDirectUnit * os::kDirectUnit;
    if (!file_->write_direct(offset + head, data.subspan(head, pages))) return false;
    file_->write(offset, data.first(head));
    file_->write(offset + head + pages, data.subspan(head + pages));
    return true;
  }

  bool rename(bool replace) const {
    os::Renamed result = os::rename(spool_, path_, replace);
    if (result == os::Renamed::no_folder) {
      os::make_folders(os::parent(path_));
      result = os::rename(spool_, path_, replace);
    }
    if (result == os::Renamed::no_folder) fail(ErrorKind::io, "{}: its folder is gone", path_);
    return result == os::Renamed::done;
  }

  const std::string path_;
  const std::string spool_;
  const bool durable_;
  const bool uncontended_;
  const bool direct_;
  std::optional<os::File> file_;
  bool committed_ = false;
};

class FolderClaim final : public Claim {
 public:
  explicit FolderClaim(os::File folder) : folder_(std::move(folder)) {}

 private:
  os::File folder_;
};

class FileStore final : public Store {
 public:
  explicit FileStore(const std::string& root) : root_(os::absolute(root)) {}

  std::string name(std::string_view key) const override { return join(root_, key); }
  std::string identity() const override { return os::canonical(root_); }
  std::optional<std::string> folder() const override { return root_; }

  std::unique_ptr<Object> open(std::string_view key, const OpenOptions& options,
                               Call& call) override {
    auto file = os::File::open(path_of(key),
                               options.for_update ? os::File::Use::lock : os::File::Use::read);
    if (!file) return nullptr;
    auto object = std::make_unique<FileObject>(std::move(*file));
    if (object->status().type != os::FileType::regular) {
      fail(ErrorKind::damaged, "{}: should be a file, but is not", name(key));
    }
    const std::size_t size = std::min<std::uint64_t>(options.head.size(), object->size());
    if (size > 0) {
      object->read(options.from_end ? object->size() - size : 0, options.head.first(size), call);
      // A stream may have added chunks to this shard, and to the index that was just read.
      if (!options.from_end && size < object->size()) object->measure_again();
    }
    return object;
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
    const std::string path = path_of(key);
    return std::make_unique<FileDraft>(
        path, options.staging.empty() ? os::parent(path) : name(options.staging), options);
  }

  bool erase(std::string_view key, const Expect& expect, Call& /*call*/) override {
    const std::string path = path_of(key);
    return change_file(path, expect, [&](bool present) {
      if (present) os::remove_file(path);
      return present || !os::status(path);
    });
  }

  void erase_folder(std::string_view folder, FunctionRef<bool(std::string_view)> doomed,
                    Call& call) override {
    os::list_folder(path_of(folder), false, [&](const os::FolderEntry& entry) {
      call.check();
      const std::string key = join(folder, entry.name);
      if (entry.status.type == os::FileType::folder && !entry.is_link) {
        erase_folder(key, doomed, call);
      } else if (doomed(key)) {
        os::remove_file(name(key));
      }
      return true;
    });
    if (!folder.empty() && doomed(folder)) os::remove_folder(name(folder));
  }

  void sync_drafts(std::span<Draft* const> drafts) override {
    if (drafts.size() >= kSyncAllFrom && sync_all()) return;
    for (const Draft* draft : drafts) static_cast<const FileDraft*>(draft)->sync();
  }

  void sync_keys(std::span<const std::string> keys) override {
    // Any folder on the way may be new, the root and its parents too.
    std::set<std::string> folders;
    for (const std::string& key : keys) {
      std::string path = os::parent(name(key));
      while (path.size() >= root_.size() && folders.insert(path).second) path = os::parent(path);
    }
    if (folders.size() >= kSyncAllFrom && sync_all()) return;
    for (const std::string& path : folders) sync_path(path);
    if (keys.empty() || parents_synced_) return;
    for (std::string path = os::parent(root_); os::can_write_in(path) && os::can_list(path);
         path = os::parent(path)) {
      sync_path(path);
    }
    parents_synced_ = true;
  }

  bool sync_all() override { return os::sync_file_system(root_); }

  std::unique_ptr<Claim> claim(std::string_view staging) override {
    const std::string path = path_of(staging);
    // The last holder removes the folder, and may do so between any two of these steps.
    while (true) {
      os::make_folders(path);
      auto folder = os::File::open(path);
      if (!folder) continue;
      if (!folder->try_lock()) return nullptr;
      if (is_at(folder->status(), path)) return std::make_unique<FolderClaim>(std::move(*folder));
    }
  }

 private:
  std::string path_of(std::string_view key) const {
    check_file_key(root_, key);
    return name(key);
  }

  // `links` holds the targets of the links that led here. False once `visit` has had enough.
  bool list_below(const std::string& folder, const ListOptions& options,
                  FunctionRef<bool(const Entry&)> visit, std::vector<os::FileStatus>& links,
                  Call& call) const {
    bool go_on = true;
    os::list_folder(name(folder), options.details, [&](const os::FolderEntry& found) {
      call.check();
      const std::string key = join(folder, found.name);
      if (!key.starts_with(options.prefix)) return true;
      const os::FileStatus& status = found.status;
      const bool is_folder = status.type == os::FileType::folder;
      if (!is_folder || !options.recursive) {
        const std::string version =
            options.details ? fmt::format("{}-{}", status.modified_ns, status.size) : "";
        go_on = visit({key, is_folder, status.size, version});
      } else if (!found.is_link) {
        go_on = list_below(key, options, visit, links, call);
      } else if (std::ranges::none_of(links, [&](auto& seen) { return seen.same_file(status); })) {
        links.push_back(status);
        go_on = list_below(key, options, visit, links, call);
        links.pop_back();
      }
      return go_on;
    });
    return go_on;
  }

  const std::string root_;
  std::atomic<bool> parents_synced_ = false;
};

}  // namespace

void check_file_key(const std::string& root, std::string_view key) {
  const std::string objection = os::objection_to(key);
  if (objection.empty()) return;
  fail(ErrorKind::invalid_argument, "{}: {}. Rename it.", join(root, key), objection);
}

void check_file_keys(const std::string& root, std::span<const std::string_view> keys) {
  for (const std::string_view key : keys) check_file_key(root, key);
  if (os::folded("a") != os::folded("A")) return;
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
