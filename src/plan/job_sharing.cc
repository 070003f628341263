#include "plan/job_sharing.h"

#include <algorithm>

#include "plan/concurrency.h"
#include "plan/memory_allocator.h"
#include "runtime/buffer.h"
#include "runtime/memory_costs.h"

namespace headrace {
namespace {

// A job below these sizes cannot keep a thread, or the network, busy for long by itself.
constexpr std::uint64_t kSmallJobPerThread = 8 * kMiB;
constexpr std::uint64_t kSmallRemoteJob = 64 * kMiB;
// Each remote job has several requests in flight, so more jobs would add little.
constexpr double kMaxRemoteJobs = 48;
// A small job may need this many open files.
constexpr double kFilesPerJob = 16;

bool is_remote(const SharedNeeds& needs) { return needs.remote_source || needs.remote_target; }

std::uint64_t job_thread_memory(const SharedNeeds& needs) {
  return kThreadMemory + (is_remote(needs) ? kRequestMemory : 0);
}

std::uint64_t shared_commit_memory(const SharedNeeds& needs) {
  return commit_memory(needs.remote_target) + needs.object_copies;
}

}  // namespace

std::uint64_t min_shared_memory(const SharedNeeds& needs) {
  return needs.held_later + Buffer::kPoolSlack + (is_remote(needs) ? kTransportMemory : 0) +
         job_thread_memory(needs) + shared_commit_memory(needs);
}

JobSharing plan_sharing(const SharedNeeds& needs, const Resources& resources) {
  MemoryAllocator memory(static_cast<double>(resources.memory), {});
  // The first of each kind is part of min_shared_memory(). Each of the two kinds may take an
  // eighth of the spare memory, which leaves at least three quarters to the jobs.
  const auto allocate = [&](double wanted, std::uint64_t each) {
    return 1 + memory.allocate(wanted - 1, {.overhead = static_cast<double>(each)}, 1.0 / 8);
  };
  const double jobs_within_files = static_cast<double>(resources.open_files) / kFilesPerJob;
  const auto threads = static_cast<std::size_t>(resources.threads);

  JobSharing sharing;
  const double useful_width = is_remote(needs) ? kMaxRemoteJobs : resources.threads;
  sharing.width = static_cast<std::size_t>(
      allocate(std::min(useful_width, jobs_within_files), job_thread_memory(needs)));
  sharing.small_jobs = needs.remote_source ? sharing.width : std::min(sharing.width, threads);
  sharing.small_size = needs.remote_source ? kSmallRemoteJob : kSmallJobPerThread * threads;

  const double useful_backlog =
      needs.remote_target ? std::min(4 * jobs_within_files, kMaxUploads) : kMaxBacklog;
  sharing.backlog = static_cast<int>(
      allocate(needs.shares_committer ? useful_backlog : 1, shared_commit_memory(needs)));
  sharing.extra_memory = static_cast<std::uint64_t>(memory.allocated().total());
  return sharing;
}

}  // namespace headrace
