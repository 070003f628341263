#include "runtime/buffer.h"

#include <algorithm>
#include <deque>
#include <mutex>
#include <utility>

#include "base/os/os.h"
#include "base/per_process.h"

namespace headrace {
namespace {

// AddressSanitizer guards only what malloc hands out.
#ifdef __SANITIZE_ADDRESS__
constexpr bool kPooled = false;
#else
constexpr bool kPooled = true;
#endif

// The most that the pool keeps unused. More would save page faults in the next call, but stay
// resident between calls without being charged to any.
constexpr std::size_t kMaxIdleBytes = 32 * kMiB;

// Keeps freed mappings for reuse by a Buffer with the same footprint. Thread-safe.
//
// Invariants:
// - The idle mappings total at most kMaxIdleBytes. The least recently freed is unmapped first.
// - Before it maps new pages, it unmaps as many idle bytes, or all but Buffer::kPoolSlack. So the
//   pages in use and the idle ones together never exceed the peak in use by more than that slack.
class PagePool {
 public:
  std::byte* take(std::size_t size) {
    const std::scoped_lock lock(mutex_);
    const auto found = std::ranges::find(idle_, size, &MutableBytes::size);
    if (found != idle_.end()) {
      std::byte* const data = found->data();
      idle_.erase(found);
      idle_size_ -= size;
      return data;
    }
    const std::size_t idle_to_keep = idle_size_ - std::min(idle_size_, size);
    shrink_to(std::max(idle_to_keep, Buffer::kPoolSlack));
    return os::map_memory(size);
  }

  void give_back(MutableBytes pages) {
    if (pages.size() > kMaxIdleBytes) return os::unmap_memory(pages.data(), pages.size());
    const std::scoped_lock lock(mutex_);
    idle_.push_front(pages);
    idle_size_ += pages.size();
    shrink_to(kMaxIdleBytes);
  }

  void release_idle() {
    const std::scoped_lock lock(mutex_);
    shrink_to(0);
  }

 private:
  // Needs mutex_.
  void shrink_to(std::size_t size) {
    while (idle_size_ > size) {
      os::unmap_memory(idle_.back().data(), idle_.back().size());
      idle_size_ -= idle_.back().size();
      idle_.pop_back();
    }
  }

  std::mutex mutex_;               // Guards all below.
  std::deque<MutableBytes> idle_;  // The most recently used first.
  std::size_t idle_size_ = 0;
};

}  // namespace

void Buffer::release_idle() { per_process<PagePool>().release_idle(); }

Buffer::Buffer(std::size_t size, MemoryReservation& reservation)
    : size_(size), reservation_(&reservation) {
  if (size == 0) return;
  reservation.charge(footprint(size));
  try {
    data_ = kPooled ? per_process<PagePool>().take(footprint(size)) : new std::byte[size];
  } catch (...) {
    reservation.refund(footprint(size));
    throw;
  }
}

Buffer::Buffer(Buffer&& other) noexcept { *this = std::move(other); }

Buffer& Buffer::operator=(Buffer&& other) noexcept {
  release();
  data_ = std::exchange(other.data_, nullptr);
  size_ = std::exchange(other.size_, 0);
  reservation_ = other.reservation_;
  return *this;
}

Buffer::~Buffer() { release(); }

void Buffer::release() {
  if (data_ == nullptr) return;
  if (kPooled) {
    per_process<PagePool>().give_back({data_, footprint(size_)});
  } else {
    delete[] data_;
  }
  data_ = nullptr;
  reservation_->refund(footprint(size_));
}

}  // namespace headrace
