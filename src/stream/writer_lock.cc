#include "stream/writer_lock.h"

#include <mutex>
#include <set>

#include "base/fail.h"
#include "base/per_process.h"

namespace headrace::streaming {
namespace {

struct WriterLocks {
  std::mutex mutex;  // Guards identities.
  std::set<std::string> identities;
};

}  // namespace

WriterLock::WriterLock(Store& store, Call& call)
    : identity_(store.identity()),
      claim_(store.folder() ? store.claim("", call) : std::make_unique<Claim>()) {
  auto& all = per_process<WriterLocks>();
  const std::scoped_lock lock(all.mutex);
  if (!claim_ || !all.identities.insert(identity_).second) {
    fail(ErrorKind::already_exists, "{}: another stream is writing here. Close that one first.",
         store.name());
  }
}

WriterLock::~WriterLock() {
  auto& all = per_process<WriterLocks>();
  const std::scoped_lock lock(all.mutex);
  all.identities.erase(identity_);
}

const void* this_process() { return &per_process<WriterLocks>(); }

}  // namespace headrace::streaming
