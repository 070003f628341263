#include "headrace/detail/progress_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "headrace/text.h"

namespace headrace {
namespace {

// Lines in a log come at doubling intervals, up to this one.
constexpr std::chrono::steady_clock::duration kMaxLogInterval = std::chrono::minutes(1);
// A rate over less time is noise.
constexpr double kMinRateSeconds = 0.05;
// A narrower bar shows too little to be worth its room, and a wider one is harder to read.
constexpr int kMinBarWidth = 10;
constexpr int kMaxBarWidth = 40;
// The columns kept for the text around the bar, so that the bar's length holds still.
constexpr int kTextColumns = 68;

// As for a stream, whose total is not known.
bool is_endless(const Progress& progress) { return progress.total == 0 && progress.done > 0; }

double fraction_done(const Progress& progress) {
  if (progress.done >= progress.total) return 1;
  return static_cast<double>(progress.done) / static_cast<double>(progress.total);
}

// Such as "42% of 2.25 GiB, 1.1 GiB/s, 12 s left, memory 53 MiB".
std::string describe_amounts(const Progress& progress, double seconds) {
  if (is_endless(progress)) {
    const double rate = static_cast<double>(progress.done) / std::max(seconds, kMinRateSeconds);
    return fmt::format("{}, {}/s, memory {}", format_size(progress.done),
                       format_size(static_cast<std::uint64_t>(rate)), format_size(progress.memory));
  }
  std::string text = fmt::format("{:.0f}% of {}", std::floor(100 * fraction_done(progress)),
                                 format_size(progress.total));
  if (progress.done > progress.skipped && seconds > kMinRateSeconds) {
    const double rate = static_cast<double>(progress.done - progress.skipped) / seconds;
    const auto left = static_cast<double>(progress.total - std::min(progress.done, progress.total));
    text += fmt::format(", {}/s, {} left", format_size(static_cast<std::uint64_t>(rate)),
                        format_time(std::ceil(left / rate)));
  }
  return text + fmt::format(", memory {}", format_size(progress.memory));
}

std::string progress_bar(double fraction, int columns) {
  const int width = std::min(columns - kTextColumns, kMaxBarWidth);
  if (width < kMinBarWidth) return "";
  const auto filled = static_cast<std::size_t>(fraction * width);
  return fmt::format("[{:<{}}] ", std::string(filled, '#'), width);
}

}  // namespace

std::string format_time(double seconds) {
  if (seconds < 59.5) return fmt::format("{:.2g} s", std::round(seconds * 1000) / 1000);
  const auto whole = std::llround(std::min(seconds, 1e12));
  if (whole < 3600) return fmt::format("{} min {:02} s", whole / 60, whole % 60);
  return fmt::format("{} h {:02} min", whole / 3600, whole % 3600 / 60);
}

std::string ProgressText::line(const Progress& progress, std::optional<int> columns) {
  const auto now = Clock::now();
  if (progress.activity != activity_) {
    activity_ = progress.activity;
    activity_start_ = last_report_;
  }
  last_report_ = now;
  const std::string amounts =
      describe_amounts(progress, std::chrono::duration<double>(now - activity_start_).count());
  if (!columns) return fmt::format("{}: {}", activity_, amounts);

  const std::string bar =
      is_endless(progress) ? "" : progress_bar(fraction_done(progress), *columns);
  // A line that reached the last column would wrap, and could not be drawn over.
  return fmt::format("{} {}{}", activity_, bar, amounts)
      .substr(0, static_cast<std::size_t>(*columns - 1));
}

bool ProgressText::log_line_due() {
  const auto now = Clock::now();
  if (now - last_log_line_ < log_interval_) return false;
  last_log_line_ = now;
  log_interval_ = std::min(2 * log_interval_, kMaxLogInterval);
  return true;
}

}  // namespace headrace
