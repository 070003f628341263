// Reading and locking one file of the file store. file_store.cc describes the whole protocol.
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <shared_mutex>
#include <string>

#include "base/os/os.h"
#include "runtime/file_lock.h"
#include "store/store.h"

namespace headrace {

// Where an object's file is.
struct FileLocation {
  std::string path;
  // The canonical path, which is the same for every store of this process. Empty unless the file is
  // on a network file system.
  std::string network_name = {};

  bool networked() const { return !network_name.empty(); }
};

// An Object that holds its file open. On a local disk, that keeps the bytes readable after the file
// is replaced, and keeps its inode number from being reused.
class FileObject final : public Object {
 public:
  // Null if there is no such file.
  static std::unique_ptr<FileObject> open(const FileLocation& location);
  // Runs `change`, which replaces or removes the file. On a network file system, it first closes
  // every FileObject that this process has for the file, and lets no new one open meanwhile. The
  // reason is that a rename over an open file leaves the name absent for a moment on NFS, and on
  // SMB removes the file and then fails.
  static void with_handles_closed(const FileLocation& location, FunctionRef<void()> change);

  FileObject(FileLocation location, os::File file);
  ~FileObject() override;

  bool is_regular() const { return status_.type == os::FileType::regular; }
  std::uint64_t size() const override { return status_.size; }
  std::string tag() const override { return std::to_string(status_.modified_ns); }
  std::string version() const override;
  void read(std::uint64_t offset, MutableBytes out, Call& call) const override;
  void read_ahead(ByteRange range) const override;
  void drop_cached() const noexcept override;
  // Updates size(), for a file that may have grown since it was opened.
  void refresh_size();

  bool try_lock_for_write() override;
  // As try_lock_for_write(), but waits for another writer if `expect` says so. After waiting, false
  // means that this is not the current version of the file.
  bool lock_for_write(const Expect& expect, Call& call);

 private:
  struct OpenFileList;
  static OpenFileList& open_list_for(const FileLocation& location);

  // Runs `use` on the file, or throws ErrorKind::changed if that has been closed.
  void with_file(FunctionRef<void(const os::File&)> use) const;
  // Keeps `lock` and returns true if there is a lock, and the path still names this version.
  bool keep_lock_if_current(std::optional<FileLock> lock);

  const FileLocation location_;
  os::FileStatus status_;
  const bool recently_modified_;
  OpenFileList* open_list_ = nullptr;  // Null on a local disk.
  std::optional<FileLock> lock_;
  std::atomic<bool> closing_ = false;  // Keeps new readers from starving with_handles_closed().
  mutable std::shared_mutex mutex_;    // Guards file_ on a network file system.
  std::optional<os::File> file_;
};

// Takes the lock that a writer must hold to replace or remove an object's file. Empty if another
// writer has it, unless `expect` says to wait.
std::optional<FileLock> lock_for_change(const FileLocation& location, const Expect& expect,
                                        Call& call);

}  // namespace headrace
