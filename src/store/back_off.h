#pragma once

#include <string_view>

#include "store/store.h"

namespace headrace {

// The pauses between attempts to change an object that others are changing too.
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
