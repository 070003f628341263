#pragma once

#include <memory>
#include <string>

#include "store/store.h"

namespace headrace::streaming {

// Excludes other streams from a location: those of this process, and on a disk those of other
// processes too.
class WriterLock {
 public:
  // Creates the folder if needed. Throws ErrorKind::already_exists if the location is locked.
  WriterLock(Store& store, Call& call);
  WriterLock(const WriterLock&) = delete;
  WriterLock& operator=(const WriterLock&) = delete;
  ~WriterLock();

 private:
  const std::string identity_;
  std::unique_ptr<Claim> claim_;
};

// A value that identifies this process, and differs in a forked child.
const void* process_identity();

}  // namespace headrace::streaming
