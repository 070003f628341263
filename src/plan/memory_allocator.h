// The one memory model. A plan starts from its minimum, which has one of everything that it needs,
// and spends what the limit leaves on more workers, buffers and requests, most useful first. The
// planners of tiles, frames and samples differ only in those things and in their order.
#pragma once

namespace headrace {

// The bytes that one thing takes. They are doubles, since the sizes of a layout that is about to be
// refused may overflow an integer.
struct MemoryCost {
  // In Buffers and codec contexts, which are charged to the job as they are made.
  double buffers = 0;
  // Everything else, such as stacks and indexes. It is an estimate, charged when the job starts.
  double overhead = 0;

  double total() const { return buffers + overhead; }

  MemoryCost& operator+=(const MemoryCost& other) {
    buffers += other.buffers;
    overhead += other.overhead;
    return *this;
  }
  friend MemoryCost operator+(MemoryCost left, const MemoryCost& right) { return left += right; }
  friend MemoryCost operator*(double count, const MemoryCost& each) {
    return {count * each.buffers, count * each.overhead};
  }
};

// Divides a limit among the things that a plan could use. This is arithmetic: it takes no memory.
class MemoryAllocator {
 public:
  // `minimum` is allocated from the start, even if it is more than `limit`.
  MemoryAllocator(double limit, const MemoryCost& minimum)
      : spare_(limit - minimum.total()), allocated_(minimum) {}

  // Negative if the minimum does not fit.
  double spare() const { return spare_; }
  const MemoryCost& allocated() const { return allocated_; }

  // Allocates up to `wanted` more things that cost `each`, using at most the fraction `share` of
  // the spare memory. Returns how many, a whole number that is never negative.
  double allocate(double wanted, const MemoryCost& each, double share = 1);

 private:
  double spare_;
  MemoryCost allocated_;
};

}  // namespace headrace
