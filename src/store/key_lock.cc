#include "store/key_lock.h"

#include <fmt/format.h>

#include <condition_variable>
#include <set>

#include "base/per_process.h"
#include "runtime/wait.h"

namespace headrace {

struct KeyLock::Locked {
  std::mutex mutex;  // Guards `names`.
  std::condition_variable freed;
  std::set<std::string> names;
};

KeyLock::KeyLock(std::string_view root, std::string_view key, Call& call)
    : all_(per_process<Locked>()), name_(fmt::format("{}/{}", root, key)) {
  std::unique_lock lock(all_.mutex);
  wait_until(lock, all_.freed, [&] { return all_.names.insert(name_).second; }, call);
}

KeyLock::~KeyLock() {
  const std::scoped_lock lock(all_.mutex);
  all_.names.erase(name_);
  all_.freed.notify_all();
}

}  // namespace headrace
