#pragma once

#include <memory>
#include <string>

#include "store/store.h"

namespace headrace::streaming {

// Keeps other streams away from a location: those of this process, and on a disk all others too.
class WriterLock {
 public:
  // Makes the folder if need be.
  WriterLock(Store& store, Call& call);
  WriterLock(const WriterLock&) = delete;
  WriterLock& operator=(const WriterLock&) = delete;
  ~WriterLock();

 private:
  const std::string identity_;
  std::unique_ptr<Claim> claim_;
};

// Differs in a forked child.
const void* process_identity();

}  // namespace headrace::streaming
