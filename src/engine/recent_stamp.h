#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "base/os.h"
#include "engine/region.h"

namespace headrace {

// Tells whether a stored object is still as it was. This process's own changes are always noticed,
// and so are all changes on this machine. For a remote object, it expires instead. Thread-safe.
class Stamp {
 public:
  // Take it before reading the object with this number. Null if a change could go unnoticed.
  static std::shared_ptr<Stamp> take(const Region& region, std::int64_t object, Call& call);

  // `region` is of the same array.
  bool holds(const Region& region, Call& call);

 private:
  // Empty if it is absent.
  std::optional<std::string> tag(const Region& region, Call& call) const;
  bool file_is_unchanged(const Region& region);

  std::int64_t object_ = 0;
  std::string key_;
  std::uint64_t changes_ = 0;
  Clock::time_point taken_;
  // For an object that is a local file.
  std::optional<os::FileStatus> file_;
  std::atomic<bool> young_ = false;  // Another version could still get the same time,
  std::uint32_t checksum_ = 0;       // and then only this tells them apart.
  // For any other local object.
  std::optional<std::string> tag_;
};

}  // namespace headrace
