#include "stream/writer_lock.h"

#include <mutex>
#include <set>

#include "base/fail.h"
#include "base/per_process.h"

namespace headrace::streaming {
namespace {

// The stores that streams of this process have locked.
struct WriterLockRegistry {
  std::mutex mutex;  // Guards identities.
  std::set<std::string> identities;
};

}  // namespace

WriterLock::WriterLock(Store& store, Call& call)
    : identity_(store.identity()),
      claim_(store.folder() ? store.claim("", call) : std::make_unique<Claim>()) {
  auto& registry = per_process<WriterLockRegistry>();
  const std::scoped_lock lock(registry.mutex);
  if (!claim_ || !registry.identities.insert(identity_).second) {
    fail(ErrorKind::already_exists, "{}: another stream is writing here. Close that one first.",
         store.name());
  }
}

WriterLock::~WriterLock() {
  auto& registry = per_process<WriterLockRegistry>();
  const std::scoped_lock lock(registry.mutex);
  registry.identities.erase(identity_);
}

const void* process_identity() { return &per_process<WriterLockRegistry>(); }

}  // namespace headrace::streaming
