#pragma once

#include <cstddef>

#include "base/bytes.h"
#include "runtime/budget.h"

namespace headrace {

// Memory that is charged to an reservation. It comes from a pool of mapped pages, because malloc
// keeps what is freed and fresh pages are slow. Its contents start out undefined.
class Buffer {
 public:
  // The pool may hold this much beyond the most that its users held at once.
  static constexpr std::size_t kPoolSlack = 2 * kMiB;
  // What a buffer of this size is charged.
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
