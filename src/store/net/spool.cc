#include "store/net/spool.h"

#include <algorithm>

#include "base/base64.h"
#include "base/fail.h"
#include "runtime/scratch.h"
#include "store/net/crypto.h"

namespace headrace::net {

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

std::string Spool::checksum(Checksum kind, ByteRange range, Call& call) const {
  std::vector<std::byte> buffer(std::min<std::uint64_t>(range.size, 64 * kKiB));
  const auto next = [&]() -> Bytes {
    call.check();
    const MutableBytes piece(buffer.data(), std::min<std::uint64_t>(buffer.size(), range.size));
    read(range.offset, piece);
    range = {range.offset + piece.size(), range.size - piece.size()};
    return piece;
  };
  return to_base64(kind == Checksum::md5 ? md5(next) : crc32c_big_endian(next));
}

}  // namespace headrace::net
