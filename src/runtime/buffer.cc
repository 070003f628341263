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

constexpr std::size_t kMostIdle = 32 * kMiB;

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
    // Making room first means that idle pages never add to a job's peak.
    shrink_to(std::max(idle_size_ - std::min(idle_size_, size), Buffer::kPoolSlack));
    return os::map_memory(size);
  }

  void give_back(MutableBytes pages) {
    if (pages.size() > kMostIdle) return os::unmap_memory(pages.data(), pages.size());
    const std::scoped_lock lock(mutex_);
    idle_.push_front(pages);
    idle_size_ += pages.size();
    shrink_to(kMostIdle);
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
