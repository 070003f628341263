#pragma once

#include <string>
#include <string_view>

#include "runtime/call.h"

namespace headrace {

// Keeps this process's threads from changing one object concurrently. Where a store enforces no
// conditions, nothing else would stop one from writing between another's check and its write.
class KeyLock {
 public:
  // `root` is the identity of the store.
  KeyLock(std::string_view root, std::string_view key, Call& call);
  KeyLock(const KeyLock&) = delete;
  KeyLock& operator=(const KeyLock&) = delete;
  ~KeyLock();

 private:
  struct Locked;

  Locked& all_;
  const std::string name_;
};

}  // namespace headrace
