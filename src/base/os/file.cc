// The part of os::File that is the same on every system.
#include <utility>

#include "base/os/os.h"

namespace headrace::os {

File::File(File&& other) noexcept
    : handle_(std::exchange(other.handle_, kNoHandle)),
      path_(std::move(other.path_)),
      locked_(std::exchange(other.locked_, false)) {}

File& File::operator=(File&& other) noexcept {
  release();
  handle_ = std::exchange(other.handle_, kNoHandle);
  path_ = std::move(other.path_);
  locked_ = std::exchange(other.locked_, false);
  return *this;
}

File::~File() { release(); }

}  // namespace headrace::os
