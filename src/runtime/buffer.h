#pragma once

#include <cstddef>

#include "base/bytes.h"
#include "runtime/budget.h"

namespace headrace {

// A block of memory that is charged to a MemoryReservation while it lives. Its contents start out
// undefined. It comes from a pool of mapped pages: malloc would keep freed memory resident, which
// breaks the limit, and mapping fresh pages each time is slow.
class Buffer {
 public:
  // The pool may hold this much beyond the peak of its users, and plans set it aside. It lets small
  // buffers of different sizes be reused, at the price of a higher minimum for every job.
  static constexpr std::size_t kPoolSlack = 2 * kMiB;
  // What a buffer of this size is charged. Rounding covers pages of up to 16 KiB, and lets buffers
  // of similar sizes reuse each other's pages.
  static constexpr std::size_t footprint(std::size_t size) { return round_up(size, 16 * kKiB); }

  // Returns the pool's idle pages to the system, ahead of work that takes much memory elsewhere.
  static void release_idle();

  Buffer() = default;
  Buffer(std::size_t size, MemoryReservation& reservation);
  Buffer(Buffer&& other) noexcept;
  Buffer& operator=(Buffer&& other) noexcept;
  ~Buffer();

  std::byte* data() const { return data_; }
  std::size_t size() const { return size_; }
  MutableBytes bytes() const { return {data_, size_}; }

 private:
  void release();

  std::byte* data_ = nullptr;
  std::size_t size_ = 0;
  MemoryReservation* reservation_ = nullptr;
};

}  // namespace headrace
