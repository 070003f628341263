#include "loader/batch_memory.h"

#include <new>

#include "base/os/os.h"

namespace headrace::loading {
namespace {

// Smaller batches come from the heap. Users keep many of them, such as labels, and a process may
// have only a limited number of mappings.
constexpr std::size_t kMinMappedSize = 256 * kKiB;
// Promised by Loader::Batch.
constexpr std::align_val_t kBatchAlignment{64};

}  // namespace

BatchMemory::BatchMemory(std::size_t size, bool has_strings)
    : BatchMemory(size >= kMinMappedSize
                      ? os::map_memory(size)
                      : static_cast<std::byte*>(operator new(size, kBatchAlignment)),
                  size, has_strings) {
  owns_data_ = true;
}

BatchMemory::BatchMemory(std::byte* data, std::size_t size, bool has_strings)
    : size_(size), data_(data) {
  if (has_strings) string_arena_.emplace(string_storage_);
}

BatchMemory::~BatchMemory() {
  if (!owns_data_) return;
  if (size_ >= kMinMappedSize) {
    os::unmap_memory(data_, size_);
  } else {
    operator delete(data_, kBatchAlignment);
  }
}

bool BatchMemoryPool::can_take() const {
  if (supplied_) return !idle_.empty();
  return !idle_.empty() || lent_ <= kept_by_caller_ || size_ < kMinMappedSize;
}

BatchMemoryPool::Pointer BatchMemoryPool::take() {
  if (idle_.empty()) return std::make_unique<BatchMemory>(size_, has_strings_);
  Pointer memory = std::move(idle_.back());
  idle_.pop_back();
  return memory;
}

void BatchMemoryPool::put_back(Pointer memory) {
  memory->release_strings();
  idle_.push_back(std::move(memory));
}

void BatchMemoryPool::supply(void* memory) {
  idle_.insert(idle_.begin(),
               std::make_unique<BatchMemory>(static_cast<std::byte*>(memory), size_, has_strings_));
}

}  // namespace headrace::loading
