#include "base/os/windows/volume.h"

#include <map>
#include <mutex>

#include "base/os/os.h"
#include "base/os/paths.h"
#include "base/os/windows/api.h"
#include "base/per_process.h"

namespace headrace::os {
namespace {

// Older SDKs lack it.
constexpr DWORD kSupportsPosixUnlinkRename = 0x400;

struct Volumes {
  std::mutex mutex;  // Guards by_root.
  std::map<std::string, Volume> by_root;
};

Volume examine(const std::string& root) {
  const std::wstring native = native_path(root);
  const Opened opened =
      open_without_retry(native, FILE_READ_ATTRIBUTES, FILE_FLAG_BACKUP_SEMANTICS);
  DWORD serial = 0;
  DWORD flags = 0;
  if (!opened.handle || !::GetVolumeInformationByHandleW(opened.handle.get(), nullptr, 0, &serial,
                                                         nullptr, &flags, nullptr, 0)) {
    return {};
  }
  // A share reports what its server's disk can do, not what the protocol can.
  return {serial, (flags & kSupportsPosixUnlinkRename) != 0 && !is_remote(native)};
}

}  // namespace

Volume volume_of(const std::string& path) {
  std::string root = absolute(path);
  root.resize(root_size(root));
  auto& volumes = per_process<Volumes>();
  std::unique_lock lock(volumes.mutex);
  if (const auto known = volumes.by_root.find(root); known != volumes.by_root.end())
    return known->second;
  // A share that does not answer must not hold up the other disks.
  lock.unlock();
  const Volume volume = examine(root);
  lock.lock();
  return volumes.by_root.emplace(root, volume).first->second;
}

}  // namespace headrace::os
