#include "engine/job_monitor.h"

#include <algorithm>

#include "base/os/os.h"

namespace headrace {

void JobMonitor::begin(std::string_view activity, std::uint64_t total) {
  progress_.emplace(call_, activity, total);
}

void JobMonitor::end() {
  if (progress_) progress_->report_end(held());
  progress_.reset();
}

void JobMonitor::poll() {
  call_.check();
  if (progress_) progress_->report_if_due([this] { return held(); });
}

void JobMonitor::set_baseline(std::uint64_t bytes) {
  const std::scoped_lock lock(mutex_);
  baseline_ = bytes;
  peak_ = std::max(peak_, bytes);
}

void JobMonitor::job_started(std::uint64_t reserved) {
  const std::scoped_lock lock(mutex_);
  reserved_ += reserved;
}

void JobMonitor::job_ended(std::uint64_t reserved, std::uint64_t peak) {
  const std::scoped_lock lock(mutex_);
  reserved_ -= reserved;
  peak_ = std::max(peak_, baseline_ + reserved_ + peak);
}

std::uint64_t JobMonitor::held(std::uint64_t reserved, std::uint64_t used) {
  const std::scoped_lock lock(mutex_);
  return baseline_ + reserved_ - reserved + used;
}

Stats JobMonitor::stats() {
  Stats stats = call_.stats();
  const std::scoped_lock lock(mutex_);
  stats.peak_memory = call_.options().whole_process ? os::peak_resident_memory() : peak_;
  return stats;
}

}  // namespace headrace
