#include "plan/memory_allocator.h"

#include <algorithm>
#include <cmath>

namespace headrace {

double MemoryAllocator::allocate(double wanted, const MemoryCost& each, double share) {
  const double affordable = each.total() > 0 ? spare_ * share / each.total() : wanted;
  const double count = std::max(std::floor(std::min(wanted, affordable)), 0.0);
  spare_ -= count * each.total();
  allocated_ += count * each;
  return count;
}

}  // namespace headrace
