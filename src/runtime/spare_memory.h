// The memory that a stream can use well, but can also do without.
#pragma once

#include <cstdint>
#include <mutex>
#include <optional>

#include "runtime/budget.h"

namespace headrace {

// Keeps a holder's spare memory at its fair share of the budget, and leases it out in parts. The
// share is reserved whether it is leased or not, so other calls cannot slow the holder down. It
// shrinks only when another stream or loader opens. Thread-safe.
class SpareMemory {
 public:
  // A part of the spare memory, until it is destroyed. Free what it pays for first.
  class Lease {
   public:
    Lease(Lease&& other) noexcept;
    Lease& operator=(Lease&& other) noexcept;
    ~Lease();

   private:
    friend class SpareMemory;
    Lease(SpareMemory& spare, std::uint64_t size, std::uint64_t overhead)
        : spare_(&spare), size_(size), overhead_(overhead) {}

    SpareMemory* spare_;
    std::uint64_t size_;
    std::uint64_t overhead_;
  };

  // Adds at most `wanted` bytes to `reservation`, which must be pinned and outlive this object.
  SpareMemory(MemoryReservation& reservation, std::uint64_t wanted);

  MemoryReservation& reservation() const { return reservation_; }
  // Returns nothing if the share lacks `size` bytes. `overhead` is the part of them that no Buffer
  // will account for, and is charged at once.
  std::optional<Lease> try_lease(std::uint64_t size, std::uint64_t overhead);
  // Gives the budget back what is beyond the fair share and not leased. Returns false if the leases
  // themselves exceed that share, in which case the holder should end some.
  bool shrink_to_fair_share();

 private:
  std::uint64_t fair_share() const;

  MemoryReservation& reservation_;
  const std::uint64_t wanted_;
  std::mutex mutex_;  // Guards leased_.
  std::uint64_t leased_ = 0;
};

}  // namespace headrace
