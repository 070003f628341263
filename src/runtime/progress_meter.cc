#include "runtime/progress_meter.h"

#include <algorithm>

#include "base/os/os.h"

namespace headrace {
namespace {

// Often enough for a smooth display. RunOptions::progress documents this rate.
constexpr auto kReportInterval = std::chrono::milliseconds(100);

}  // namespace

void ProgressMeter::report_if_due(FunctionRef<std::uint64_t()> held) {
  if (call_.options().progress && call_.on_calling_thread() &&
      Clock::now() - last_report_ >= kReportInterval) {
    report(std::min<std::uint64_t>(done_, total_), held());
  }
}

void ProgressMeter::report(std::uint64_t done, std::uint64_t held) {
  const RunOptions& options = call_.options();
  if (!options.progress) return;
  options.progress({.activity = activity_,
                    .done = done,
                    .total = total_,
                    .skipped = std::min<std::uint64_t>(skipped_, done),
                    .memory = options.whole_process ? os::resident_memory() : held});
  last_report_ = Clock::now();
}

}  // namespace headrace
