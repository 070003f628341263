#include "store/spool.h"

#include <algorithm>

#include "base/fail.h"
#include "runtime/scratch.h"

namespace headrace {

void Spool::write(std::uint64_t offset, Bytes data) {
  if (data.empty()) return;
  std::unique_lock lock(mutex_);
  const std::uint64_t end = std::max(size_, offset + data.size());
  if (!file_ && end > memory_limit_) {
    RunOptions options;
    options.scratch = scratch_;
    os::File file = os::File::temporary(scratch_folder(Call(options)));
    file.write(0, memory_);
    file_ = std::move(file);
    memory_ = std::vector<std::byte>();
  }
  size_ = end;
  if (file_) {
    const os::File& file = *file_;
    lock.unlock();
    file.write(offset, data);
  } else {
    memory_.resize(size_);
    std::ranges::copy(data, MutableBytes(memory_).subspan(offset).begin());
  }
}

void Spool::read(std::uint64_t offset, MutableBytes out) const {
  HEADRACE_ASSERT(offset + out.size() <= size_);
  if (!file_) {
    std::ranges::copy(Bytes(memory_).subspan(offset, out.size()), out.begin());
  } else if (file_->read(offset, out) != out.size()) {
    fail(ErrorKind::io, "{}: a temporary file was cut short", file_->path());
  }
}

}  // namespace headrace
