#include "loader/batch_memory.h"

#include <new>

#include "base/os/os.h"

namespace headrace::loading {
namespace {

// Users keep many small batches, such as labels, and a process may have only so many mappings.
constexpr std::size_t kSmallestMapped = 256 * kKiB;
constexpr std::align_val_t kBatchAlignment{64};

}  // namespace

BatchMemory::BatchMemory(std::size_t size, bool strings)
    : size_(size),
      data_(size >= kSmallestMapped
                ? os::map_memory(size)
                : static_cast<std::byte*>(operator new(size, kBatchAlignment))) {
  if (strings) characters_.emplace(strings_);
}

BatchMemory::~BatchMemory() {
  if (size_ >= kSmallestMapped) {
    os::unmap_memory(data_, size_);
  } else {
    operator delete(data_, kBatchAlignment);
  }
}

bool BatchPool::can_take() const {
  return !idle_.empty() || lent_ <= kept_ || size_ < kSmallestMapped;
}

BatchPool::Pointer BatchPool::take() {
  if (idle_.empty()) return std::make_unique<BatchMemory>(size_, strings_);
  Pointer memory = std::move(idle_.back());
  idle_.pop_back();
  return memory;
}

void BatchPool::put_back(Pointer memory) {
  memory->forget_strings();
  idle_.push_back(std::move(memory));
}

}  // namespace headrace::loading
