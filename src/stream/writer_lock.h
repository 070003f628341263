#pragma once

#include <memory>
#include <string>

#include "store/store.h"

namespace headrace {

// Keeps other streams away from a location: those of this process, and on a disk all others too.
class Tenancy {
 public:
  // Makes the folder if need be.
  Tenancy(Store& store, Call& call);
  Tenancy(const Tenancy&) = delete;
  Tenancy& operator=(const Tenancy&) = delete;
  ~Tenancy();

 private:
  const std::string identity_;
  std::unique_ptr<Claim> claim_;
};

// Differs in a forked child.
const void* this_process();

}  // namespace headrace
