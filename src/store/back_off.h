// Optimistic concurrency: read an object, merge, commit only if it is still the same, or try again.
#pragma once

#include <string_view>

#include "store/store.h"

namespace headrace {

// Runs `attempt` until it returns true. False means that another writer changed or held the object
// at `key` first, so each attempt must read it anew. The pauses are those of BackOff::wait().
void retry_on_conflict(const Store& store, std::string_view key, Call& call,
                       FunctionRef<bool()> attempt);

// Randomised exponential back-off between attempts on an object that others are changing too.
// It borrows its arguments; `key` only names the object in the error.
class BackOff {
 public:
  BackOff(const Store& store, std::string_view key) : store_(store), key_(key) {}

  // A local writer waits for a lock, which ends with its holder, so it may wait for ever. A remote
  // one can only race again, and throws ErrorKind::changed after losing very many times.
  void wait(Call& call);
  // For a reader, which waits for no lock, and so gives up on any store.
  void wait_to_read(Call& call);

 private:
  void pause(bool gives_up, Call& call);

  const Store& store_;
  std::string_view key_;
  int attempts_ = 0;
};

}  // namespace headrace
