#include "runtime/spare_memory.h"

#include <algorithm>
#include <utility>

namespace headrace {

SpareMemory::Lease::Lease(Lease&& other) noexcept
    : spare_(std::exchange(other.spare_, nullptr)),
      size_(other.size_),
      overhead_(other.overhead_) {}

SpareMemory::Lease& SpareMemory::Lease::operator=(Lease&& other) noexcept {
  std::swap(spare_, other.spare_);
  std::swap(size_, other.size_);
  std::swap(overhead_, other.overhead_);
  return *this;
}

SpareMemory::Lease::~Lease() {
  if (spare_ == nullptr) return;
  spare_->reservation_.refund(overhead_);
  const std::scoped_lock lock(spare_->mutex_);
  spare_->leased_ -= size_;
}

SpareMemory::SpareMemory(MemoryReservation& reservation, std::uint64_t wanted)
    : reservation_(reservation), wanted_(wanted) {
  reservation.resize_spare(fair_share());
}

std::uint64_t SpareMemory::fair_share() const {
  return std::min(wanted_, reservation_.fair_spare());
}

std::optional<SpareMemory::Lease> SpareMemory::try_lease(std::uint64_t size,
                                                         std::uint64_t overhead) {
  const std::scoped_lock lock(mutex_);
  const std::uint64_t share = fair_share();
  if (leased_ + size > share || leased_ + size > reservation_.resize_spare(share))
    return std::nullopt;
  reservation_.charge(overhead);
  leased_ += size;
  return Lease(*this, size, overhead);
}

bool SpareMemory::shrink_to_fair_share() {
  const std::scoped_lock lock(mutex_);
  const std::uint64_t share = fair_share();
  reservation_.resize_spare(std::max(share, leased_));
  return leased_ <= share;
}

}  // namespace headrace
