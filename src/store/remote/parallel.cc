#include "store/remote/parallel.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "base/per_process.h"
#include "runtime/parallel_for.h"
#include "runtime/timing.h"

namespace headrace::remote {
namespace {

// For the whole process. kTransportMemory allows for the requests of this many.
constexpr std::size_t kMaxExtraTransfers = 12;

// Takes as many of the process's extra transfers as are free, up to a wanted number. Never waits.
class TransferPermits {
 public:
  explicit TransferPermits(std::size_t wanted) {
    std::size_t taken = all_.taken;
    do {
      count_ = std::min(wanted, kMaxExtraTransfers - taken);
    } while (!all_.taken.compare_exchange_weak(taken, taken + count_));
  }
  TransferPermits(const TransferPermits&) = delete;
  TransferPermits& operator=(const TransferPermits&) = delete;
  ~TransferPermits() { all_.taken -= count_; }

  std::size_t count() const { return count_; }

 private:
  struct All {
    std::atomic<std::size_t> taken = 0;
  };

  All& all_ = per_process<All>();
  std::size_t count_ = 0;
};

void run_with_permits(std::size_t count, Call& call, FunctionRef<void(std::size_t, Call&)> task) {
  for (std::size_t first = 0; first < count;) {
    const std::size_t wanted = std::min(count - first - 1, kMaxExtraTransfers);
    const TransferPermits permits(wanted);
    const std::size_t width = permits.count() + 1;
    // With too few permits, run one task on each thread and then ask again.
    const std::size_t tasks = permits.count() == wanted ? count - first : width;
    parallel_for(tasks, width, call, [&](std::size_t index) { task(first + index, call); });
    first += tasks;
  }
}

}  // namespace

void for_each_in_parallel(std::size_t count, Call& call,
                          FunctionRef<void(std::size_t, Call&)> task) {
  call.check();
  RunOptions options;
  options.interrupted = [&] { return call.stopped(); };
  Call inner(std::move(options));
  inner.timing().exclude_from_process_stats();
  const auto pass_on_retries = [&] { call.counters().retries += inner.counters().retries.get(); };
  try {
    run_with_permits(count, inner, task);
  } catch (...) {
    pass_on_retries();
    throw;
  }
  pass_on_retries();
}

}  // namespace headrace::remote
