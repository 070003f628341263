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
struct FilePlace {
  std::string path;
  // Set on a network file system: the path, spelt as every store of this process spells it.
  std::string network_name = {};

  bool networked() const { return !network_name.empty(); }
};

// An open file. That keeps its bytes, and keeps its inode number from being used again.
class FileObject final : public Object {
 public:
  // Null if there is none.
  static std::unique_ptr<FileObject> open(const FilePlace& place);
  // Runs `change`, which replaces or removes the file. On a network file system it first closes
  // every FileObject of that file, and lets no new one open meanwhile: a rename over an open file
  // leaves the name absent for a moment on NFS, and on SMB it removes the file and fails.
  static void while_closed(const FilePlace& place, FunctionRef<void()> change);

  FileObject(FilePlace place, os::File file);
  ~FileObject() override;

  bool is_regular() const { return status_.type == os::FileType::regular; }
  std::uint64_t size() const override { return status_.size; }
  std::string tag() const override { return std::to_string(status_.modified_ns); }
  std::string version() const override;
  void read(std::uint64_t offset, MutableBytes out, Call& call) const override;
  void measure_again();

  bool try_hold() override;
  // The same, waiting for another writer if `expect` says so. False then means that it is outdated.
  bool hold(const Expect& expect, Call& call);

 private:
  struct OpenOnNetwork;
  static OpenOnNetwork& open_beside(const FilePlace& place);

  // Runs `use` on the file, or throws ErrorKind::changed if that has been closed.
  void with_file(FunctionRef<void(const os::File&)> use) const;
  bool keep_if_current(std::optional<FileLock> lock);

  const FilePlace place_;
  os::FileStatus status_;
  const bool young_;
  OpenOnNetwork* listed_in_ = nullptr;
  std::optional<FileLock> lock_;
  std::atomic<bool> closing_ = false;  // Keeps new readers from starving while_closed().
  mutable std::shared_mutex mutex_;    // Guards file_ on a network file system.
  std::optional<os::File> file_;
};

// Whoever replaces or removes an object's file holds this. Empty if another writer has it, unless
// `expect` says to wait.
std::optional<FileLock> lock_for_change(const FilePlace& place, const Expect& expect, Call& call);

}  // namespace headrace
