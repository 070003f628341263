#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "runtime/call.h"

namespace headrace {

// Exclusive use of a path among all threads, processes and machines, until it is destroyed. It does
// not open that path, so the file there can be replaced meanwhile. docs/internals.md has the
// format.
//
// Invariants:
// - Whoever creates the lock file beside the path holds the lock. Exclusive creation works on every
//   file system, whereas the system's own locks may fail (Lustre, NFS without lockd) or, worse,
//   hold on one machine only.
// - A lock file is abandoned if its holder has died. The holder's process ID and the system's lock
//   are used only to find that out. Where neither can tell, a lease decides: the holder rewrites
//   the file regularly, and one that is too old by the file server's clock is abandoned.
// - An abandoned lock file is removed under a FileLock on the lock file itself, and only if it is
//   still the same file. So two processes that both found it abandoned cannot remove a new lock.
// - A holder that is suspended for longer than the lease may lose its lock. It should check
//   still_held() before a change that depends on the lock.
// - A forked child neither holds nor releases its parent's locks.
class FileLock {
 public:
  // Empty if someone else holds the lock. It creates the path's folder if necessary. `networked` is
  // as in os::FileSystem.
  static std::optional<FileLock> try_take(const std::string& path, bool networked);
  // The same, but if the holder may have died on another machine, it waits until the lease is
  // renewed or expires.
  static std::optional<FileLock> take_unless_in_use(const std::string& path, bool networked,
                                                    Call& call);
  // Whether someone holds the lock of this path, or has died with it.
  static bool exists(const std::string& path);

  static bool is_lock_file(std::string_view name);
  static void remove_if_abandoned(const std::string& lock_file, bool networked);

  FileLock(FileLock&& other) noexcept = default;
  FileLock& operator=(FileLock&& other) noexcept;
  ~FileLock();

  // False if this process was suspended for so long that another removed the lock as abandoned.
  bool still_held() const;

  struct State;

 private:
  explicit FileLock(std::shared_ptr<State> state) : state_(std::move(state)) {}
  static std::optional<FileLock> try_create(const std::string& lock_file, bool networked);

  std::shared_ptr<State> state_;
};

}  // namespace headrace
