#include "engine/job_note.h"

#include <algorithm>

#include "runtime/settings.h"
#include "runtime/timing.h"

namespace headrace {
namespace {

// With fewer requests in flight, latency shows.
constexpr double kAmpleRequests = 64;

double touched_chunk_bytes(const ArrayDesc& desc, const Job& job) {
  if (!desc.stored) return 0;
  return static_cast<double>(desc.window.count_cells(Box::of(job.count), desc.grid.chunks)) *
         static_cast<double>(desc.grid.chunks.product()) * static_cast<double>(job.value_size);
}

}  // namespace

void note_job(const Job& job, const Schedule& schedule, Call& call) {
  const bool reads_target = job.goal == Job::Goal::compare || job.merges;
  const double chunk_bytes = touched_chunk_bytes(job.source, job) +
                             (reads_target ? touched_chunk_bytes(job.target, job) : 0);
  const std::optional<int>& threads = call.options().threads;
  call.timing().note(JobNote{
      .bytes = static_cast<std::uint64_t>(job.count.product()) * job.value_size,
      .chunk_bytes = static_cast<std::uint64_t>(std::min(chunk_bytes, 0x1p60)),
      .workers = schedule.concurrency.workers,
      .threads = threads ? *threads : settings().threads,
      .few_requests =
          schedule.concurrency.requests < std::min(schedule.read_requests / 4, kAmpleRequests),
      .remote_source = job.source.remote,
      .remote_target = job.goal == Job::Goal::write && job.target.remote,
      .encode_cost = job.goal == Job::Goal::write ? job.target.codec.encode_cost : 0,
  });
}

}  // namespace headrace
