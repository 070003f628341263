#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/os/os.h"
#include "runtime/file_lock.h"

namespace headrace {

// The files of a DiskCache, and the count of their bytes, which all processes share. Entries are
// known by a number. It is an immutable value, so threads and forked children may share it.
//
// Invariants:
// - Entries are created and removed only under a FileLock. A new one has its full size at once.
// - The count rises before a file is created, and falls after one is removed. So a kill can leave
// it
//   too high, but never too low. It is made anew from the files after a restart of the machine, and
//   when a later run finds no room.
// - Only files that are named as entries are ever removed.
class CacheFolder {
 public:
  // Entries are spread over this many subfolders.
  static constexpr std::uint64_t kSubfolders = 64;

  // Creates the folder, for its owner alone. `capacity` defaults to half of the room on its disk.
  CacheFolder(const std::string& path, std::optional<std::uint64_t> capacity, Call& call);

  const std::string& path() const { return path_; }
  // When this object was first made, as now_ns() gives it.
  std::int64_t opened_ns() const { return opened_ns_; }
  static std::int64_t now_ns();

  std::string path_of(std::uint64_t entry) const;
  // Up to `max_count` of the entries in one subfolder, chosen at random.
  std::vector<std::uint64_t> some_entries(std::uint64_t subfolder, std::size_t max_count) const;

  // Whether a file of this size would ever fit, and whether it does now.
  bool can_hold(std::uint64_t size) const;
  bool has_room(std::uint64_t size, Call& call) const;
  // Empty if there is no room, or if the entry exists.
  std::optional<os::File> create(std::uint64_t entry, std::uint64_t size, Call& call) const;
  void remove(std::uint64_t entry, Call& call) const;

 private:
  struct Count {
    std::uint64_t boot = 0;       // A hash of os::boot_id().
    std::int64_t counted_ns = 0;  // When the files were last listed.
    std::uint64_t bytes = 0;
  };

  FileLock lock(Call& call) const;
  std::optional<Count> read_count() const;
  // The next two need the lock. The first counts the files, unless that was done after `since_ns`.
  Count count(std::int64_t since_ns, Call& call) const;
  void write_count(const Count& count) const;
  void for_each_entry(std::uint64_t subfolder, bool with_size,
                      FunctionRef<void(std::uint64_t entry, std::uint64_t size)> visit) const;

  std::string path_;
  std::string count_path_;
  std::uint64_t boot_;
  std::int64_t opened_ns_;
  bool networked_ = false;
  std::uint64_t capacity_ = 0;
};

}  // namespace headrace
