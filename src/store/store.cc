#include "store/store.h"

#include "base/fail.h"

namespace headrace {

void require_safe_merges(Store& store, Call& call) {
  if (store.write_safety("", call).commits) return;
  fail(ErrorKind::unsupported,
       "{}: this server or store does not honour conditional writes, so changing part of a chunk, "
       "a shard "
       "or the metadata could undo another process's write. If no other process writes here, set "
       "the storage option sole_writer=true.",
       store.name());
}

}  // namespace headrace
