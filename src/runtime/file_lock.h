#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "runtime/call.h"

namespace headrace {

// Exclusive use of a path among all threads, processes and machines, until it is destroyed. It does
// not open that path, so the file there can be replaced meanwhile.
//
// Whoever creates the lock file beside the path holds the lock. That works on every file system,
// whereas the system's own locks may fail (Lustre, NFS without lockd) or, worse, hold on one
// machine only. Those only help to tell whether a holder has died, as do its process ID and, where
// neither can tell, a lease that the holder renews. An abandoned lock file is removed under a lock
// of its own, so that no one removes its successor by mistake. docs/internals.md has the format.
class FileLock {
 public:
  // Empty if someone else has it. It makes the path's folder if need be. `networked` is as in
  // os::FileSystem.
  static std::optional<FileLock> try_take(const std::string& path, bool networked);
  // The same, but where the holder may have died on another machine, it waits until that is known.
  static std::optional<FileLock> take_unless_in_use(const std::string& path, bool networked,
                                                    Call& call);
  // Whether someone holds the lock of this path, or has died with it.
  static bool exists(const std::string& path);

  static bool is_lock_file(std::string_view name);
  static void remove_if_abandoned(const std::string& lock_file, bool networked);

  FileLock(FileLock&& other) noexcept = default;
  FileLock& operator=(FileLock&& other) noexcept;
  ~FileLock();

  // False if this process stood still for so long that another took it for dead.
  bool still_held() const;

  struct State;

 private:
  explicit FileLock(std::shared_ptr<State> state) : state_(std::move(state)) {}
  static std::optional<FileLock> try_create(const std::string& lock_file, bool networked);

  std::shared_ptr<State> state_;
};

}  // namespace headrace
