#include "view/join_context.h"

#include <algorithm>

#include "base/fail.h"
#include "base/natural_order.h"
#include "base/os/os.h"
#include "headrace/text.h"
#include "runtime/memory_costs.h"
#include "runtime/parallel_for.h"
#include "runtime/settings.h"

namespace headrace {
namespace {

// Arrays stay open within this much memory, or this part of the limit if that is less. The others
// are opened again when they are needed.
constexpr std::uint64_t kMaxOpenArrayMemory = 24 * kMiB;
constexpr std::uint64_t kOpenArrayDivisor = 10;
// What a join holds for any array: its leaf, its place in the tree and its source's name.
constexpr std::uint64_t kSummaryMemory = 448;
// A small join is never refused here, so that the error comes from the job, which can name a limit
// that works.
constexpr std::uint64_t kAlwaysAllowedSummaries = 2 * kMiB;
// Opening a remote source is bound by latency, and a local one by the processor.
constexpr std::size_t kConcurrentRemoteSources = 64;
constexpr int kMaxConcurrentLocalSources = 16;

// A limit that nobody set grows with the job.
std::uint64_t limit_for_summaries(const Call& call) {
  if (!call.options().memory && !settings().memory_was_set) return UINT64_MAX;
  const std::uint64_t taken = call.options().whole_process ? os::resident_memory() : 0;
  const std::uint64_t free = call.memory_limit() - std::min(call.memory_limit(), taken);
  return std::max(free / 3 * 2, kAlwaysAllowedSummaries);
}

}  // namespace

JoinContext::JoinContext(Call& call) : call_(call), limit_(limit_for_summaries(call)) {}

void JoinContext::for_each_further_source(std::size_t count, std::size_t inner_count, bool remote,
                                          FunctionRef<void(std::size_t)> add) {
  const bool is_concurrent = count >= inner_count && !is_concurrent_.exchange(true);
  const auto threads = static_cast<std::size_t>(
      std::min(call_.options().threads.value_or(settings().threads), kMaxConcurrentLocalSources));
  const std::size_t useful =
      std::min({count, remote ? kConcurrentRemoteSources : threads, os::open_file_limit() / 8});
  const ExtraThreads extra(is_concurrent ? std::max<std::size_t>(useful, 1) : 1, kRequestMemory,
                           call_.memory_limit(), call_);
  std::mutex mutex;  // Guards `error`, and changes to `failed`.
  std::exception_ptr error;
  std::atomic<std::size_t> failed = SIZE_MAX;
  parallel_for(count - 1, extra.width(), call_, [&](std::size_t index) {
    if (index > failed) return;
    try {
      add(index + 1);
    } catch (const Error& thrown) {
      if (thrown.kind() == ErrorKind::interrupted) throw;
      const std::scoped_lock lock(mutex);
      if (index > failed) return;
      failed = index;
      error = std::current_exception();
    }
  });
  if (is_concurrent) is_concurrent_ = false;
  if (error) std::rethrow_exception(error);
}

bool JoinContext::admit(const Array::State& array) {
  if (summaries_.fetch_add(kSummaryMemory) + kSummaryMemory > limit_) {
    fail(ErrorKind::memory,
         "{}: there are more sources than can be kept track of within {}. Raise the memory limit.",
         array.store->name(), format_size(call_.memory_limit()));
  }
  // The client of a remote store is not part of the array's own estimate.
  const std::uint64_t size = array.memory() + (array.store->remote() ? 2 * kKiB : 0);
  return (open_arrays_ += size) <=
         std::min(kMaxOpenArrayMemory, call_.memory_limit() / kOpenArrayDivisor);
}

void JoinContext::warn(const std::string& array, const std::string& text) {
  const std::scoped_lock lock(mutex_);
  std::string& first = warnings_.try_emplace(text, array).first->second;
  if (natural_less(array, first)) first = array;
}

std::vector<std::string> JoinContext::warnings() const {
  const std::scoped_lock lock(mutex_);
  std::vector<std::string> lines;
  lines.reserve(warnings_.size());
  for (const auto& [text, array] : warnings_) lines.push_back(fmt::format("{}: {}", array, text));
  return lines;
}

void JoinContext::report() const {
  for (const std::string& line : warnings()) call_.warn(line);
}

}  // namespace headrace
